-- Only the settings say which folder has which name, so the gateway finishes this.
INSERT INTO deferred_work (kind, subject, due, attempts, detail)
SELECT 'trace_workspaces', '', 0, 0, '0' WHERE EXISTS (SELECT 1 FROM conversations);
