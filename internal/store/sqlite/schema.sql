CREATE TABLE commits (
	journal TEXT NOT NULL,
	seq     INTEGER NOT NULL,
	data    BLOB,
	PRIMARY KEY (journal, seq)
) STRICT;

CREATE TABLE records (
	space   TEXT NOT NULL,
	id      TEXT NOT NULL,
	version TEXT NOT NULL,
	due     INTEGER, -- Unix milliseconds
	data    BLOB,
	PRIMARY KEY (space, id)
) STRICT;
CREATE INDEX records_due ON records (due, space, id) WHERE due IS NOT NULL;

CREATE TABLE blobs (
	name TEXT PRIMARY KEY,
	data BLOB
) STRICT;

CREATE TABLE messages (
	position   INTEGER PRIMARY KEY,
	id         TEXT NOT NULL UNIQUE,
	queue      TEXT NOT NULL,
	fifo_group TEXT NOT NULL, -- empty unless the queue is FIFO
	receives   INTEGER NOT NULL DEFAULT 0,
	lease_end  INTEGER NOT NULL DEFAULT 0 -- Unix milliseconds
) STRICT;
CREATE INDEX messages_order ON messages (queue, position);
CREATE INDEX messages_leased ON messages (queue, lease_end, fifo_group);

-- Apart from messages, so that a change of lease does not rewrite the body.
CREATE TABLE payloads (
	id         TEXT PRIMARY KEY REFERENCES messages (id) ON DELETE CASCADE,
	attributes TEXT NOT NULL, -- JSON
	body       TEXT NOT NULL
) STRICT;
