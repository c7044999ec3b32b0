BEGIN TRANSACTION;
CREATE TABLE messages (
        id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
        role TEXT NOT NULL, content TEXT NOT NULL, model TEXT, model_role TEXT,
        is_reasoning INTEGER NOT NULL DEFAULT 0, timestamp INTEGER NOT NULL,
        tool_calls TEXT, tool_results TEXT);
INSERT INTO "messages" VALUES('37b27727-d885-4862-b972-f8363ca0c1a7','db5f54c3-3ff0-4bcc-a9af-eb398207d8c2','user','Where is the Louvre?',NULL,NULL,0,1798771146327,NULL,NULL);
INSERT INTO "messages" VALUES('5b2da779-05b0-4e3d-b896-7ca287461c1f','db5f54c3-3ff0-4bcc-a9af-eb398207d8c2','assistant','It is in France.','talker','reasoner',1,1798771148942,NULL,NULL);
INSERT INTO "messages" VALUES('9c7d6686-bde7-42e8-b4ad-c15ed7b7bfc5','db5f54c3-3ff0-4bcc-a9af-eb398207d8c2','assistant','Paris.','talker','executor',0,1798771148982,NULL,NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL);
INSERT INTO "sessions" VALUES('db5f54c3-3ff0-4bcc-a9af-eb398207d8c2','Where is the Louvre?','think_then_answer',1798771146327,1798771148982);
CREATE INDEX idx_messages_session ON messages(session_id);
COMMIT;
