-- What was learnt in a named workspace stays with those who may use it.
ALTER TABLE conversations ADD COLUMN earlier_workspaces TEXT NOT NULL DEFAULT '[]';
ALTER TABLE notes ADD COLUMN workspaces TEXT NOT NULL DEFAULT '[]';
UPDATE notes SET workspaces = (SELECT json_array(workspace) FROM conversations WHERE id = conversation)
WHERE conversation IN (SELECT id FROM conversations WHERE workspace != '');

ALTER TABLE cards ADD COLUMN titled INTEGER NOT NULL DEFAULT 0;
