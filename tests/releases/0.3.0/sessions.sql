BEGIN TRANSACTION;
CREATE TABLE messages (
        id TEXT PRIMARY KEY, session_id TEXT NOT NULL REFERENCES sessions(id) ON DELETE CASCADE,
        role TEXT NOT NULL, content TEXT NOT NULL, model TEXT, model_role TEXT,
        is_reasoning INTEGER NOT NULL DEFAULT 0, timestamp INTEGER NOT NULL,
        tool_calls TEXT, tool_results TEXT);
INSERT INTO "messages" VALUES('c6467c09-914d-4af2-935a-34748d9cca18','7735765a-6c17-49f5-b9fa-346b074b4c3b','user','Where is the Louvre?',NULL,NULL,0,1798784793451,NULL,NULL);
INSERT INTO "messages" VALUES('ee7c39a4-6d72-43fa-ad76-45da87a9a465','7735765a-6c17-49f5-b9fa-346b074b4c3b','assistant','It is in France.','talker','reasoner',1,1798784794852,NULL,NULL);
INSERT INTO "messages" VALUES('5cf36cdf-c050-4145-87af-ddaadc40b90f','7735765a-6c17-49f5-b9fa-346b074b4c3b','assistant','Paris.','talker','executor',0,1798784794868,NULL,NULL);
CREATE TABLE sessions (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, mode TEXT NOT NULL,
        created_at INTEGER NOT NULL, updated_at INTEGER NOT NULL);
INSERT INTO "sessions" VALUES('7735765a-6c17-49f5-b9fa-346b074b4c3b','Where is the Louvre?','think_then_answer',1798784793451,1798784794868);
CREATE INDEX idx_messages_session ON messages(session_id);
COMMIT;
