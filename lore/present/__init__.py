"""How results read, as text and as JSON. Shared by the surfaces; nothing here prints."""
