-- See ../../sqlite/format_2/lessons.sql.
CREATE TABLE lessons (
    id string PRIMARY KEY,
    basis string NOT NULL,
    score bigint NOT NULL,
    observed boolean NOT NULL,
    universal boolean NOT NULL,
    text string,
    clock string NOT NULL
);
CREATE INDEX ON lessons (id) WHERE universal;

CREATE TABLE lesson_evidence (
    lesson string NOT NULL,
    drawer string NOT NULL,
    conversation string,
    quote string NOT NULL,
    cited boolean NOT NULL,
    room bigint,
    PRIMARY KEY (lesson, drawer)
);
CREATE INDEX ON lesson_evidence (drawer);
CREATE INDEX ON lesson_evidence (room, lesson);

CREATE FUNCTION follow_drawer() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE lesson_evidence SET room = new.room WHERE drawer = old.id;
    RETURN NULL;
END $$;
CREATE TRIGGER evidence_follows AFTER DELETE OR UPDATE OF room ON drawers FOR EACH ROW EXECUTE FUNCTION follow_drawer();

CREATE TABLE lesson_changes (
    lesson string NOT NULL,
    clock string NOT NULL,
    version bigint NOT NULL,
    judge string NOT NULL,
    state string,
    text string,
    universal boolean,
    applies string,
    replaced_by string,
    PRIMARY KEY (lesson, clock)
);

CREATE TABLE reviewed_prompts (drawer string PRIMARY KEY, clock string NOT NULL);

CREATE FUNCTION tombstone_added() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    DELETE FROM lesson_evidence WHERE drawer = new.id;
    DELETE FROM reviewed_prompts WHERE drawer = new.id;
    RETURN NULL;
END $$;
CREATE TRIGGER added AFTER INSERT ON tombstones FOR EACH ROW EXECUTE FUNCTION tombstone_added();

CREATE FUNCTION evidence_removed() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    UPDATE lessons SET text = NULL WHERE id = old.lesson AND old.cited;
    UPDATE lesson_changes SET text = NULL WHERE lesson = old.lesson AND old.cited;
    DELETE FROM lessons WHERE id = old.lesson AND NOT EXISTS (SELECT 1 FROM lesson_evidence WHERE lesson = old.lesson);
    DELETE FROM lesson_changes WHERE lesson = old.lesson AND NOT EXISTS (SELECT 1 FROM lessons WHERE id = old.lesson);
    RETURN NULL;
END $$;
CREATE TRIGGER removed AFTER DELETE ON lesson_evidence FOR EACH ROW EXECUTE FUNCTION evidence_removed();

ALTER TABLE injected ADD lesson string, ADD opened bigint;
