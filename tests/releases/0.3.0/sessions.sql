BEGIN TRANSACTION;
CREATE TABLE messages (
        id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
        role TEXT NOT NULL, content TEXT NOT NULL, model TEXT, model_role TEXT,
        is_reasoning INTEGER NOT NULL DEFAULT 0, timestamp INTEGER NOT NULL,
        tool_calls TEXT, tool_results TEXT);
INSERT INTO "messages" VALUES('351d2352-cf37-4eec-9d0a-d2065c143a92','67ec8373-2d08-4174-bfa6-d9cc18dde6d4','user','Where is the Louvre?',NULL,NULL,0,1798757881951,NULL,NULL);
INSERT INTO "messages" VALUES('6438f6ef-30e7-4515-bb37-443baf7bbd3e','67ec8373-2d08-4174-bfa6-d9cc18dde6d4','assistant','It is in France.','talker','reasoner',1,1798757884993,NULL,NULL);
INSERT INTO "messages" VALUES('5f04dbef-8284-4f3d-9ef2-51c86f8d51a7','67ec8373-2d08-4174-bfa6-d9cc18dde6d4','assistant','Paris.','talker','executor',0,1798757885023,NULL,NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL);
INSERT INTO "sessions" VALUES('67ec8373-2d08-4174-bfa6-d9cc18dde6d4','Where is the Louvre?','think_then_answer',1798757881951,1798757885023);
CREATE INDEX idx_messages_session ON messages(session_id);
COMMIT;
