-- What should hold in later conversations. A lesson has no wing and no member: they are those of its evidence.

-- A lesson as it was first put, or last proposed.
CREATE TABLE lessons (
    id TEXT PRIMARY KEY,
    basis TEXT NOT NULL,
    score INTEGER NOT NULL,     -- in thousandths
    observed INTEGER NOT NULL,  -- whether the evidence is strong enough for the brief
    universal INTEGER NOT NULL, -- whether it holds in all its owner's projects
    text TEXT,                  -- NULL once the evidence that it was worded from has gone
    clock TEXT NOT NULL
);
CREATE INDEX universal_lessons ON lessons (id) WHERE universal;

CREATE TABLE lesson_evidence (
    lesson TEXT NOT NULL,
    drawer TEXT NOT NULL,    -- its id
    conversation TEXT,       -- the key of its source, by which a turn is found when its id has changed
    quote TEXT NOT NULL,
    cited INTEGER NOT NULL,  -- whether a wording was made from it
    room INTEGER,            -- its drawer's, so that a hook reads no other project's; NULL if that is not known
    PRIMARY KEY (lesson, drawer)
);
CREATE INDEX evidence_by_drawer ON lesson_evidence (drawer);
CREATE INDEX evidence_by_room ON lesson_evidence (room, lesson);

CREATE TRIGGER evidence_of_moved AFTER UPDATE OF room ON drawers WHEN old.room <> new.room BEGIN
    UPDATE lesson_evidence SET room = new.room WHERE drawer = old.id;
END;
CREATE TRIGGER evidence_of_removed AFTER DELETE ON drawers BEGIN
    UPDATE lesson_evidence SET room = NULL WHERE drawer = old.id;
END;

-- Every judgement. None is overwritten, so a merge loses none. NULL leaves a field as it was.
CREATE TABLE lesson_changes (
    lesson TEXT NOT NULL,
    clock TEXT NOT NULL,
    version INTEGER NOT NULL,  -- one more than any that its maker knew of, so that no clock decides their order
    judge TEXT NOT NULL,
    state TEXT,
    text TEXT,
    universal INTEGER,
    applies TEXT,
    replaced_by TEXT,
    PRIMARY KEY (lesson, clock)
);

CREATE TABLE reviewed_prompts (
    drawer TEXT PRIMARY KEY,  -- its id
    clock TEXT NOT NULL
);

-- Only what is deleted on purpose has a tombstone. A turn that is read again, or lost to damage, may come back.
CREATE TRIGGER evidence_of_deleted AFTER INSERT ON tombstones BEGIN
    DELETE FROM lesson_evidence WHERE drawer = new.id;
    DELETE FROM reviewed_prompts WHERE drawer = new.id;
END;
CREATE TRIGGER lessons_of_evidence AFTER DELETE ON lesson_evidence BEGIN
    UPDATE lessons SET text = NULL WHERE id = old.lesson AND old.cited;
    UPDATE lesson_changes SET text = NULL WHERE lesson = old.lesson AND old.cited;
    DELETE FROM lessons WHERE id = old.lesson AND NOT EXISTS (SELECT 1 FROM lesson_evidence WHERE lesson = old.lesson);
    DELETE FROM lesson_changes WHERE lesson = old.lesson AND NOT EXISTS (SELECT 1 FROM lessons WHERE id = old.lesson);
END;

ALTER TABLE injected ADD lesson TEXT;     -- the lesson that was given, of which the drawer is evidence
ALTER TABLE injected ADD opened INTEGER;  -- when an agent first read the drawer afterwards
