BEGIN TRANSACTION;
CREATE TABLE messages (
        id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
        role TEXT NOT NULL, content TEXT NOT NULL, model TEXT, model_role TEXT,
        is_reasoning INTEGER NOT NULL DEFAULT 0, timestamp INTEGER NOT NULL,
        tool_calls TEXT, tool_results TEXT);
INSERT INTO "messages" VALUES('1604c942-21e9-4e14-95a8-2340db80d282','a3f05fc6-0243-4b27-9fa4-3cc35953989a','user','Where is the Louvre?',NULL,NULL,0,1798234384770,NULL,NULL);
INSERT INTO "messages" VALUES('a68e4b1f-f719-44bb-9174-10e9503b8289','a3f05fc6-0243-4b27-9fa4-3cc35953989a','assistant','It is in France.','talker','reasoner',1,1798234386694,NULL,NULL);
INSERT INTO "messages" VALUES('63c9f10c-b1c0-4252-95fd-591d202f3ab8','a3f05fc6-0243-4b27-9fa4-3cc35953989a','assistant','Paris.','talker','executor',0,1798234386742,NULL,NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL);
INSERT INTO "sessions" VALUES('a3f05fc6-0243-4b27-9fa4-3cc35953989a','Where is the Louvre?','think_then_answer',1798234384770,1798234386742);
CREATE INDEX idx_messages_session ON messages(session_id);
COMMIT;
