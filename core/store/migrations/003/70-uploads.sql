-- Uploads lay in the workspaces. The notes that announced them say whose they are.
INSERT INTO deferred_work (kind, subject, due, attempts, detail)
WITH said (conversation, account, topic, text) AS (
    SELECT conversation, '', 0, json_extract(body, '$.text') FROM events
    WHERE kind = 'told' AND instr(body, '[A file was sent')
    UNION ALL SELECT conversation, '', 0, json_extract(told, '$.text') FROM inputs
    UNION ALL SELECT conversation, account, topic, question FROM asides WHERE topic
), notes AS (
    SELECT *, instr(char(10) || text, char(10) || '[A file was sent, and is now uploads/') AS start FROM said
)
SELECT 'adopt_uploads', '', 0, 0, json_group_array(
    json_object('conversation', conversation, 'account', account, 'topic', topic, 'text', substr(text, start))
)
FROM notes WHERE start GROUP BY 1;
