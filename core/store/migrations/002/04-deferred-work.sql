-- The details of deferred work become JSON of one type for each kind, and its subject is no longer parsed.
ALTER TABLE errands RENAME TO deferred_work;
ALTER TABLE deferred_work ADD COLUMN conversation INTEGER REFERENCES conversations ON DELETE CASCADE;
CREATE INDEX deferred_work_by_conversation ON deferred_work (conversation) WHERE conversation IS NOT NULL;

UPDATE deferred_work SET conversation = (SELECT id FROM conversations WHERE id = CAST(subject AS INTEGER))
    WHERE kind IN ('close_idle', 'open_side');
UPDATE deferred_work SET detail = subject WHERE kind IN ('close_idle', 'expire');
UPDATE deferred_work SET detail = json_quote(subject) WHERE kind = 'gather';
UPDATE deferred_work SET kind = 'dm_fallback', detail = json_object('recipient', subject, 'payloads', json(detail))
    WHERE kind = 'detour';
UPDATE deferred_work SET detail = json_object(
    'conversation', json_extract(detail, '$[0]'),
    'language', json_extract(detail, '$[1]'),
    'act', json(json_extract(detail, '$[2]'))
) WHERE kind = 'export';

-- The subject was the question and the person, and the detail was the accounts, all joined with spaces.
UPDATE deferred_work SET detail = json_object(
    'question', CAST(subject AS INTEGER),
    'asked', substr(subject, instr(subject, ' ') + 1),
    'accounts', json(CASE detail WHEN '' THEN '[]' ELSE '["' || replace(detail, ' ', '","') || '"]' END)
) WHERE kind IN ('ping', 'send_ping');
