-- Events record when and by whom. Those of format 1 have neither, so the model sees them as it did.
ALTER TABLE events ADD COLUMN at REAL;
ALTER TABLE events ADD COLUMN account TEXT NOT NULL DEFAULT '';

-- Images leave the events' rows, so that reading or searching a log need not step over them.
CREATE TABLE images (
    id INTEGER PRIMARY KEY,
    position INTEGER NOT NULL REFERENCES events ON DELETE CASCADE,
    media_type TEXT NOT NULL,
    base64 TEXT NOT NULL
);
CREATE INDEX images_by_event ON images (position);
INSERT INTO images (position, media_type, base64)
    SELECT position, json_extract(image.value, '$.media_type'), json_extract(image.value, '$.base64')
    FROM events, json_each(body, '$.images') AS image
    WHERE instr(body, '"images":[{') ORDER BY position, image.key;
UPDATE events SET body = json_remove(body, '$.images') WHERE position IN (SELECT position FROM images);
