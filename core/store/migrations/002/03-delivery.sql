-- What a message is about becomes a kind and a number. A main answer's slot names its conversation.
UPDATE messages SET about = CASE
    WHEN about = 'answer' THEN json_object('kind', 'main', 'id', CAST(substr(coalesce(slot, ''), 6) AS INTEGER))
    WHEN about = 'aside' THEN json_object('kind', 'aside', 'id', 0)
    WHEN about = '' THEN json_object('kind', 'none', 'id', 0)
    ELSE json_object(
        'kind', substr(about, 1, instr(about, ':') - 1), 'id', CAST(substr(about, instr(about, ':') + 1) AS INTEGER)
    )
END;
UPDATE outbox SET about = CASE
    WHEN about = 'answer' THEN json_object('kind', 'main', 'id', CAST(substr(slot, 6) AS INTEGER))
    WHEN about = '' THEN json_object('kind', 'none', 'id', 0)
    ELSE json_object(
        'kind', substr(about, 1, instr(about, ':') - 1), 'id', CAST(substr(about, instr(about, ':') + 1) AS INTEGER)
    )
END;

ALTER TABLE outbox RENAME COLUMN parcel TO payload;
ALTER TABLE outbox RENAME COLUMN doubtful TO maybe_sent;
UPDATE outbox SET payload = json_set(payload, '$.card', CAST(substr(slot, 6) AS INTEGER)) WHERE slot GLOB 'card:*';

-- A ping was a list: the person who is asked, and then the accounts to try next.
UPDATE outbox SET payload = json_set(payload, '$.ping', json_object(
    'question', json_extract(about, '$.id'),
    'asked', json_extract(payload, '$.ping[0]'),
    'accounts', json(json_remove(json_extract(payload, '$.ping'), '$[0]'))
)) WHERE json_type(payload, '$.ping') = 'array';

ALTER TABLE held RENAME COLUMN lane TO queue;
