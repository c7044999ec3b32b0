BEGIN TRANSACTION;
CREATE TABLE messages (
        id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
        role TEXT NOT NULL, content TEXT NOT NULL, model TEXT, model_role TEXT,
        is_reasoning INTEGER NOT NULL DEFAULT 0, timestamp INTEGER NOT NULL,
        tool_calls TEXT, tool_results TEXT);
INSERT INTO "messages" VALUES('4f006adf-755f-4568-acdb-a96e107b6336','c95e3181-dd81-404e-84ed-98d7c271af1a','user','Where is the Louvre?',NULL,NULL,0,1798518414713,NULL,NULL);
INSERT INTO "messages" VALUES('644d8c59-ab9b-432e-8f3d-7187ac8c72c5','c95e3181-dd81-404e-84ed-98d7c271af1a','assistant','It is in France.','talker','reasoner',1,1798518416722,NULL,NULL);
INSERT INTO "messages" VALUES('144a7848-20bf-4c44-b55b-391ad7c049c4','c95e3181-dd81-404e-84ed-98d7c271af1a','assistant','Paris.','talker','executor',0,1798518416737,NULL,NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL);
INSERT INTO "sessions" VALUES('c95e3181-dd81-404e-84ed-98d7c271af1a','Where is the Louvre?','think_then_answer',1798518414713,1798518416737);
CREATE INDEX idx_messages_session ON messages(session_id);
COMMIT;
