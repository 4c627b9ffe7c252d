// Written by js/generate.py from the OpenAPI document. Do not edit.

export const ROUTES = {
  facts: {"method": "GET", "path": "/v1/facts", "hasBody": false},
  remember: {"method": "POST", "path": "/v1/facts", "hasBody": true},
  replace: {"method": "PUT", "path": "/v1/facts/{id}", "hasBody": true},
  remove: {"method": "DELETE", "path": "/v1/facts/{id}", "hasBody": false},
  report: {"method": "GET", "path": "/v1/report", "hasBody": false},
  pending: {"method": "GET", "path": "/v1/proposals", "hasBody": false, "items": "proposals"},
  approve: {"method": "POST", "path": "/v1/proposals/{id}/approve", "hasBody": true},
  reject: {"method": "POST", "path": "/v1/proposals/{id}/reject", "hasBody": true},
  search: {"method": "GET", "path": "/v1/search", "hasBody": false},
  conversation: {"method": "GET", "path": "/v1/conversations/{id}", "hasBody": false},
  timeline: {"method": "GET", "path": "/v1/timeline", "hasBody": false},
  context: {"method": "GET", "path": "/v1/context", "hasBody": false},
  beliefs: {"method": "GET", "path": "/v1/beliefs", "hasBody": false, "items": "beliefs"},
  observe: {"method": "POST", "path": "/v1/beliefs", "hasBody": true},
  belief: {"method": "GET", "path": "/v1/beliefs/{id}", "hasBody": false},
  outcome: {"method": "POST", "path": "/v1/beliefs/{id}/outcomes", "hasBody": true},
  link: {"method": "POST", "path": "/v1/links", "hasBody": true},
  neighbours: {"method": "GET", "path": "/v1/neighbours", "hasBody": false},
  skills: {"method": "GET", "path": "/v1/skills", "hasBody": false, "items": "skills"},
  batch: {"method": "POST", "path": "/v1/batch", "hasBody": true},
};
