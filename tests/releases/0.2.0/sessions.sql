BEGIN TRANSACTION;
CREATE TABLE messages (
        id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
        role TEXT NOT NULL, content TEXT NOT NULL, model TEXT, model_role TEXT,
        is_reasoning INTEGER NOT NULL DEFAULT 0, timestamp INTEGER NOT NULL,
        tool_calls TEXT, tool_results TEXT);
INSERT INTO "messages" VALUES('de0f15f7-0e39-487a-aab7-a0f58b8ab2ad','94d6a81d-60e7-4063-bfb5-846ba7814892','user','Where is the Louvre?',NULL,NULL,0,1798524338379,NULL,NULL);
INSERT INTO "messages" VALUES('1fc16de9-a84b-47e1-94c2-7a3eb289df6e','94d6a81d-60e7-4063-bfb5-846ba7814892','assistant','It is in France.','talker','reasoner',1,1798524342211,NULL,NULL);
INSERT INTO "messages" VALUES('4bddbf0d-ee5b-45bd-9742-e619bc8991b4','94d6a81d-60e7-4063-bfb5-846ba7814892','assistant','Paris.','talker','executor',0,1798524342243,NULL,NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL);
INSERT INTO "sessions" VALUES('94d6a81d-60e7-4063-bfb5-846ba7814892','Where is the Louvre?','think_then_answer',1798524338379,1798524342243);
CREATE INDEX idx_messages_session ON messages(session_id);
COMMIT;
