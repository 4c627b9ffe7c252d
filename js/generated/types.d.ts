// Written by js/generate.py from the OpenAPI document. Do not edit.

export interface Operations {
  /** The facts and the rows of the file map that are in force, or those with every word of `match`. */
  facts(args?: FactsArguments, options?: RequestOptions): Promise<FactsList>;
  /** Propose a fact, by default for the project; from a person, add it. With a `path`, it is a file-map row. With `paths`, it is only for the files that match those globs. */
  remember(args: RememberArguments, options?: RequestOptions): Promise<Written>;
  /** Propose a new text for a fact; from a person, set it. With `was`, only if that is its text still. `paths` and `guards` take the place of all that it has. Left out, they stay. */
  replace(args: ReplaceArguments, options?: RequestOptions): Promise<Written>;
  /** Propose to remove a fact; from a person, remove it. It stays in the history. */
  remove(args: RemoveArguments, options?: RequestOptions): Promise<Written>;
  /** The record of each fact in force. Those that had to be said again most often come first. */
  report(args?: ReportArguments, options?: RequestOptions): Promise<Report>;
  /** What awaits review, the most urgent first. Only the first of a call have `related`, checks and `replays`. */
  pending(args?: PendingArguments, options?: RequestOptions): Promise<ProposalsList>;
  /** Approve, as a person: in another wording, picking a conflict's choice from 1, or in place of some facts. That switches the proposal's guards on, so show them to the person. With `no_guard`, guards stay as they are. */
  approve(args: ApproveArguments, options?: RequestOptions): Promise<Written>;
  /** Reject, as a person. The same text is not proposed again. */
  reject(args: RejectArguments, options?: RequestOptions): Promise<Written>;
  /** The best passage of each conversation that answers the query, the best first. */
  search(args: SearchArguments, options?: RequestOptions): Promise<HitsList>;
  /** A page of a conversation, or the entries `around` one that a hit names. */
  conversation(args: ConversationArguments, options?: RequestOptions): Promise<Conversation>;
  /** The latest conversations, or those about a topic or a file, the oldest first. */
  timeline(args?: TimelineArguments, options?: RequestOptions): Promise<HitsList>;
  /** The facts, skills, beliefs and passages that bear on a task, in at most `budget` characters. */
  context(args: ContextArguments, options?: RequestOptions): Promise<Recall>;
  /** The active beliefs: the best for the query, or with none the latest. */
  beliefs(args?: BeliefsArguments, options?: RequestOptions): Promise<BeliefsList>;
  /** Record a self-reported belief. It needs no review, and is never told to agents as true. */
  observe(args: ObserveArguments, options?: RequestOptions): Promise<Written>;
  /** One belief, with its evidence and links. */
  belief(args: BeliefArguments, options?: RequestOptions): Promise<BeliefInFull>;
  /** Say how a belief turned out. An agent's confirmation is kept, but raises nothing. */
  outcome(args: OutcomeArguments, options?: RequestOptions): Promise<Written>;
  /** Link two beliefs, facts or entities. A link helps recall, and lends no trust. */
  link(args: LinkArguments, options?: RequestOptions): Promise<Edge>;
  /** What lies near a belief, a fact or an entity, the nearest first. */
  neighbours(args: NeighboursArguments, options?: RequestOptions): Promise<NeighboursList>;
  /** The runbooks whose trigger fits a task, or with none all of them. */
  skills(args?: SkillsArguments, options?: RequestOptions): Promise<SkillsList>;
  /** Run several requests in order. Each stands or fails alone, and counts against the rate. */
  batch(args: BatchArguments, options?: RequestOptions): Promise<ResultsList>;
}

/** The operations whose results have pages. */
export interface Pages {
  pending: { args: PendingArguments; item: ProposalsList["proposals"][number] };
  beliefs: { args: BeliefsArguments; item: BeliefsList["beliefs"][number] };
  skills: { args: SkillsArguments; item: SkillsList["skills"][number] };
}

export interface RequestOptions {
  /** A project's id, for this call alone. */
  project?: string;
  signal?: AbortSignal;
}

export type ErrorCode =
  | "cap_exceeded"
  | "empty_text"
  | "forbidden"
  | "invalid_name"
  | "invalid_skill"
  | "invalid_value"
  | "locked"
  | "match_ambiguous"
  | "match_not_found"
  | "person_required"
  | "rate_limited"
  | "stale"
  | "too_large"
  | "unauthorized"
  | "unwritable"
  | "usage";

export interface ApproveArguments {
  id: string;
  text?: string | null;
  pick?: number | null;
  swap?: ReadonlyArray<string>;
  no_guard?: boolean;
}

export interface BatchArguments {
  requests: ReadonlyArray<StepInput>;
}

/** What was learned, and not approved. */
export interface Belief {
  id: string;
  claim: string;
  confidence: number;
  status: string;
  scope: string;
  project: string | null;
  kind: string;
  trust: string;
  at: string;
}

export interface BeliefArguments {
  id: string;
}

/** With what it rests on, and what it is linked to. */
export interface BeliefInFull {
  id: string;
  claim: string;
  confidence: number;
  status: string;
  scope: string;
  project: string | null;
  kind: string;
  trust: string;
  at: string;
  evidence: Array<Evidence>;
  edges: Array<Edge>;
}

export interface BeliefsArguments {
  query?: string;
  limit?: number;
  offset?: number;
}

export interface BeliefsList {
  beliefs: Array<Belief>;
  next: number | null;
}

export interface ContextArguments {
  task: string;
  budget?: number;
}

/** A page of its entries, from offset, of total. */
export interface Conversation {
  session_id: string;
  engine: string;
  project: string;
  entries: Array<Entry>;
  offset: number;
  total: number;
  remarks: Array<string>;
}

export interface ConversationArguments {
  id: string;
  around?: string;
  limit?: number;
  offset?: number;
}

/** Each end is the id of a belief or a fact, or an entity such as file:src/app.py. */
export interface Edge {
  source: string;
  relation: string;
  target: string;
}

/** A prompt, an answer, a command, an edit or an output. */
export interface Entry {
  entry: string;
  role: string;
  text: string;
  file: string | null;
  at: string;
  exit_status: number | null;
}

export interface ErrorBody {
  code: string;
  message: string;
  hint: string;
}

/** It is verified if lore found the quote in that conversation. */
export interface Evidence {
  quote: string;
  verified: boolean;
  speaker: string;
  engine: string | null;
  session_id: string | null;
  at: string;
}

/** The result is own_words, other_words, not_found or unchecked. The rest says where the quote was found. */
export interface EvidenceCheck {
  result: string;
  speaker: string | null;
  sentence: string | null;
  session_id: string | null;
  entry: string | null;
  at: string | null;
}

/** What a person approved. With paths, it is only for the files that match. A row of the file map has a path. */
export interface Fact {
  id: string;
  scope: string;
  project: string | null;
  text: string;
  kind: string;
  tags: Array<string>;
  topic: string | null;
  expires: string | null;
  path: string | null;
  paths: Array<string>;
  guards: Array<Guard>;
}

/** In how many conversations a fact was said before and since its approval, and its guards' stops and overrides. */
export interface FactRecord {
  id: string;
  text: string;
  said_before: number;
  said_since: number;
  stopped: number;
  allowed: number;
}

export interface FactsArguments {
  match?: string;
  scope?: string;
}

export interface FactsList {
  facts: Array<Fact>;
}

export interface Failure {
  error: ErrorBody;
}

/** A check that belongs to a fact. Its kind is deny-command, deny-edit, deny-text or require. Only require has a before. The description is lore's, and is ignored in an argument. */
export interface Guard {
  kind: string;
  pattern: string;
  before: string | null;
  description: string;
}

/** A check that belongs to a fact. Its kind is deny-command, deny-edit, deny-text or require. Only require has a before. The description is lore's, and is ignored in an argument. */
export interface GuardInput {
  kind: string;
  pattern: string;
  before?: string | null;
  description?: string;
}

/** A [guard](rules.md#guards). The `kind` is `deny-command`, `deny-edit`, `deny-text` or `require`. Only `require` has a `before`. The `description` says in plain words what the guard does. */
export interface GuardJson {
  kind: string;
  pattern: string;
  before: string | null;
  description: string;
}

/** A passage of a conversation. Its entry says where to read on. */
export interface Hit {
  session_id: string;
  engine: string;
  project: string;
  at: string;
  entry: string;
  text: string;
}

export interface HitsList {
  hits: Array<Hit>;
  remarks: Array<string>;
}

/** Its type is fact, skill, belief or conversation. A fact with paths is only for the files that match. */
export interface Item {
  id: string;
  type: string;
  text: string;
  score: number;
  paths: Array<string>;
}

export interface LinkArguments {
  source: string;
  relation: "applies_when" | "contradicts" | "depends_on" | "explains" | "relates_to" | "specializes";
  target: string;
}

/** A belief, a fact or an entity, with the edge by which it was reached. */
export interface Neighbour {
  id: string;
  type: string;
  text: string;
  hops: number;
  edge: Edge;
}

export interface NeighboursArguments {
  node: string;
  hops?: number;
  limit?: number;
}

export interface NeighboursList {
  neighbours: Array<Neighbour>;
}

export interface ObserveArguments {
  claim: string;
  scope?: string;
  kind?: string;
  topic?: string;
  evidence?: string;
}

/** Who proposed something, through which surface, and in which conversation. */
export interface Origin {
  actor: string;
  via: string;
  engine: string;
  session: string;
  machine: string;
  at: string;
}

export interface OutcomeArguments {
  id: string;
  verdict: "confirmed" | "contradicted" | "stale";
  note?: string;
}

export interface PendingArguments {
  all_projects?: boolean;
  limit?: number;
  offset?: number;
}

/** What awaits review. A conflict has choices, and one that is over the cap needs a swap. */
export interface Proposal {
  id: string;
  reason: string;
  action: string;
  text: string;
  was: string | null;
  choices: Array<string | null>;
  scope: string | null;
  project: string | null;
  why: string;
  evidence: string;
  origin: Origin;
  cost: number;
  over_by: number;
  disputed: boolean;
  skill: SkillChange | null;
  kind: string | null;
  tags: Array<string>;
  topic: string | null;
  expires: string | null;
  path: string | null;
  said?: Repetition;
  related: Array<RelatedFact> | null;
  evidence_check: EvidenceCheck | null;
  paths: Array<string>;
  guards: Array<Guard>;
  was_paths: Array<string>;
  was_guards: Array<Guard>;
  choice_paths: Array<Array<string>>;
  choice_guards: Array<Array<Guard>>;
  replays: Array<Replay> | null;
  file_lines: Array<RelatedLine> | null;
}

export interface ProposalsList {
  proposals: Array<Proposal>;
  next: number | null;
}

/** The person's own words, and the conversation that they are from. */
export interface Quote {
  quote: string;
  at: string;
  engine: string;
  session_id: string;
}

/** The text is labelled and cited, for a prompt. The items are what it was made of. */
export interface Recall {
  text: string;
  items: Array<Item>;
  left_out: number;
  remarks: Array<string>;
}

export interface RejectArguments {
  id: string;
  reason?: string;
}

/** A fact that a proposal contradicts, repeats or resembles. Approving with it as the swap replaces it. */
export interface RelatedFact {
  id: string;
  text: string;
  relation: string;
  scope: string;
  project: string | null;
  guards: Array<GuardJson>;
}

/** A line of an instruction file that a proposal contradicts, repeats or resembles. */
export interface RelatedLine {
  file: string;
  line: number;
  text: string;
  relation: string;
}

export interface RememberArguments {
  text: string;
  scope?: string;
  kind?: string;
  tags?: ReadonlyArray<string>;
  topic?: string;
  path?: string;
  paths?: ReadonlyArray<string>;
  guards?: ReadonlyArray<GuardInput>;
  why?: string;
  evidence?: string;
}

export interface RemoveArguments {
  id: string;
  was?: string;
  why?: string;
  evidence?: string;
}

/** How often the person said it. The quotes are the latest, from different conversations first. */
export interface Repetition {
  times: number;
  conversations: number;
  quotes: Array<Quote>;
}

export interface ReplaceArguments {
  id: string;
  text: string;
  paths?: ReadonlyArray<string> | null;
  guards?: ReadonlyArray<GuardInput> | null;
  was?: string;
  why?: string;
  evidence?: string;
}

/** What a guard would have stopped in the indexed history. The unit says what the total counts. */
export interface Replay {
  kind: string;
  pattern: string;
  before: string | null;
  stopped: number;
  total: number;
  unit: string;
  examples: Array<ReplayExample>;
  note: string;
}

/** A command, or the path of an edit, that a guard would have stopped. */
export interface ReplayExample {
  text: string;
  at: string;
  engine: string;
  session: string;
}

export interface Report {
  facts: Array<FactRecord>;
}

export interface ReportArguments {
  [key: string]: never;
}

export interface ResultsList {
  results: Array<StepResult>;
}

export interface SearchArguments {
  query: string;
  all_projects?: boolean;
  limit?: number;
}

/** An approved runbook. The body is its whole SKILL.md. */
export interface Skill {
  name: string;
  trigger: string;
  body: string;
}

/** In the diff, a line that begins with ! marks the one above it as destructive. */
export interface SkillChange {
  name: string;
  body: string | null;
  diff: string;
}

export interface SkillsArguments {
  task?: string;
  limit?: number;
  offset?: number;
}

export interface SkillsList {
  skills: Array<Skill>;
  next: number | null;
}

/** One request of a batch: an operationId, and all its arguments. */
export interface StepInput {
  operation: string;
  arguments?: Record<string, unknown>;
}

export interface StepResult {
  status: number;
  body: Record<string, unknown>;
}

export interface TimelineArguments {
  topic?: string;
  all_projects?: boolean;
  limit?: number;
}

/** The status is applied, staged, unchanged or rejected. While it is staged, the id is the proposal's. */
export interface Written {
  status: string;
  id: string;
  text: string;
  rejected_before: boolean;
}
