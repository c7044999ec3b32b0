BEGIN TRANSACTION;
CREATE TABLE messages (
        id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
        role TEXT NOT NULL, content TEXT NOT NULL, model TEXT, model_role TEXT,
        is_reasoning INTEGER NOT NULL DEFAULT 0, timestamp INTEGER NOT NULL,
        tool_calls TEXT, tool_results TEXT);
INSERT INTO "messages" VALUES('7f8d1d36-f092-4085-b5ae-6f746287839e','9ae8ae30-d63e-47d7-9fb7-df5b4e02b0f2','user','Where is the Louvre?',NULL,NULL,0,1798774883976,NULL,NULL);
INSERT INTO "messages" VALUES('4a3a1de7-b645-4f58-84de-0b9ea7f75245','9ae8ae30-d63e-47d7-9fb7-df5b4e02b0f2','assistant','It is in France.','talker','reasoner',1,1798774885102,NULL,NULL);
INSERT INTO "messages" VALUES('900dd312-b96f-4e76-9f2f-2844ca133c77','9ae8ae30-d63e-47d7-9fb7-df5b4e02b0f2','assistant','Paris.','talker','executor',0,1798774885112,NULL,NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL);
INSERT INTO "sessions" VALUES('9ae8ae30-d63e-47d7-9fb7-df5b4e02b0f2','Where is the Louvre?','think_then_answer',1798774883976,1798774885112);
CREATE INDEX idx_messages_session ON messages(session_id);
COMMIT;
