BEGIN TRANSACTION;
CREATE TABLE messages (
        id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
        role TEXT NOT NULL, content TEXT NOT NULL, model TEXT, model_role TEXT,
        is_reasoning INTEGER NOT NULL DEFAULT 0, timestamp INTEGER NOT NULL,
        tool_calls TEXT, tool_results TEXT);
INSERT INTO "messages" VALUES('bc70afbb-9c00-4974-bde1-3fe3c9dec1a4','e0d6be63-559c-47f4-b6ec-8b70d308a817','user','Where is the Louvre?',NULL,NULL,0,1798266724310,NULL,NULL);
INSERT INTO "messages" VALUES('69b196a1-209f-43ae-b402-ab20a66e3e0e','e0d6be63-559c-47f4-b6ec-8b70d308a817','assistant','It is in France.','talker','reasoner',1,1798266725880,NULL,NULL);
INSERT INTO "messages" VALUES('7ebb802d-4c13-4f7b-b32d-783fe89d71f2','e0d6be63-559c-47f4-b6ec-8b70d308a817','assistant','Paris.','talker','executor',0,1798266725918,NULL,NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL);
INSERT INTO "sessions" VALUES('e0d6be63-559c-47f4-b6ec-8b70d308a817','Where is the Louvre?','think_then_answer',1798266724310,1798266725918);
CREATE INDEX idx_messages_session ON messages(session_id);
COMMIT;
