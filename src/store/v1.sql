-- Columns named `json` hold the serde form of the type named beside them.

CREATE TABLE workflows (
    name TEXT PRIMARY KEY,
    json TEXT NOT NULL -- WorkflowRow
) STRICT;

CREATE TABLE tasks (
    workflow TEXT NOT NULL,
    id TEXT NOT NULL,
    json TEXT NOT NULL, -- TaskRecord
    PRIMARY KEY (workflow, id)
) STRICT;

-- What changes too often to rewrite a task's record for. It means nothing once its run has ended.
CREATE TABLE live (
    workflow TEXT NOT NULL,
    id TEXT NOT NULL,
    json TEXT NOT NULL, -- Live
    PRIMARY KEY (workflow, id)
) STRICT, WITHOUT ROWID;

CREATE TABLE runs (
    id INTEGER PRIMARY KEY,
    workflow TEXT NOT NULL,
    json TEXT NOT NULL -- Run
) STRICT;

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    run INTEGER NOT NULL,
    json TEXT NOT NULL -- Event
) STRICT;

CREATE INDEX events_by_run ON events (run);

-- From other terminals, until whoever holds the workflow's run lock has carried them out.
CREATE TABLE orders (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    workflow TEXT NOT NULL,
    json TEXT NOT NULL -- Order
) STRICT;
