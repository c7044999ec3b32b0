BEGIN TRANSACTION;
CREATE TABLE messages (
        id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
        role TEXT NOT NULL, content TEXT NOT NULL, model TEXT, model_role TEXT,
        is_reasoning INTEGER NOT NULL DEFAULT 0, timestamp INTEGER NOT NULL,
        tool_calls TEXT, tool_results TEXT);
INSERT INTO "messages" VALUES('cf00f156-8a04-4b56-b3f2-42154d956d2c','649e8959-0901-4f24-aca1-3938d52d1c6e','user','Where is the Louvre?',NULL,NULL,0,1798231706073,NULL,NULL);
INSERT INTO "messages" VALUES('b630e67b-3e21-4a0c-861c-c28f166fbb26','649e8959-0901-4f24-aca1-3938d52d1c6e','assistant','It is in France.','talker','reasoner',1,1798231707789,NULL,NULL);
INSERT INTO "messages" VALUES('7b13e516-ecf3-4b42-a220-1bc91a095dc6','649e8959-0901-4f24-aca1-3938d52d1c6e','assistant','Paris.','talker','executor',0,1798231707827,NULL,NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL);
INSERT INTO "sessions" VALUES('649e8959-0901-4f24-aca1-3938d52d1c6e','Where is the Louvre?','think_then_answer',1798231706073,1798231707827);
CREATE INDEX idx_messages_session ON messages(session_id);
COMMIT;
