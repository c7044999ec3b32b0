BEGIN TRANSACTION;
CREATE TABLE messages (
        id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
        role TEXT NOT NULL, content TEXT NOT NULL, model TEXT, model_role TEXT,
        is_reasoning INTEGER NOT NULL DEFAULT 0, timestamp INTEGER NOT NULL,
        tool_calls TEXT, tool_results TEXT);
INSERT INTO "messages" VALUES('72b10c2a-add4-44ff-ab4a-e14ebb59610e','5c291ea9-4529-4ad0-9bea-f803f11fdc1a','user','Where is the Louvre?',NULL,NULL,0,1798721753587,NULL,NULL);
INSERT INTO "messages" VALUES('6679d6db-405a-4af9-80d6-882cf6f571cc','5c291ea9-4529-4ad0-9bea-f803f11fdc1a','assistant','It is in France.','talker','reasoner',1,1798721756218,NULL,NULL);
INSERT INTO "messages" VALUES('31758475-04a4-47cd-b849-07bc605598fa','5c291ea9-4529-4ad0-9bea-f803f11fdc1a','assistant','Paris.','talker','executor',0,1798721756244,NULL,NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL);
INSERT INTO "sessions" VALUES('5c291ea9-4529-4ad0-9bea-f803f11fdc1a','Where is the Louvre?','think_then_answer',1798721753587,1798721756244);
CREATE INDEX idx_messages_session ON messages(session_id);
COMMIT;
