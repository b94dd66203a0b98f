"""The store's format. Its version is the number of steps: append to them, and never change a released one."""

MIGRATIONS = (
    """
    CREATE TABLE runs (
        number INTEGER PRIMARY KEY AUTOINCREMENT,
        id TEXT NOT NULL UNIQUE,
        name TEXT,
        created TEXT NOT NULL,
        finished REAL,
        resume_key TEXT NOT NULL,
        setup TEXT NOT NULL,
        summary TEXT
    );
    CREATE TABLE rows (
        run INTEGER NOT NULL REFERENCES runs,
        position INTEGER NOT NULL,
        input TEXT NOT NULL,
        diagnosis TEXT,
        UNIQUE (run, position)
    );
    CREATE TABLE scores (
        run INTEGER NOT NULL REFERENCES runs,
        position INTEGER NOT NULL,
        metric TEXT NOT NULL,
        status TEXT NOT NULL,
        value REAL,
        details TEXT NOT NULL,
        UNIQUE (run, position, metric)
    )
    """,
    """
    CREATE TABLE datasets (
        id TEXT PRIMARY KEY,
        name TEXT NOT NULL UNIQUE,
        description TEXT,
        created TEXT NOT NULL,
        version INTEGER NOT NULL,
        size INTEGER NOT NULL
    );
    CREATE TABLE examples (
        dataset TEXT NOT NULL REFERENCES datasets,
        id TEXT NOT NULL,
        position INTEGER NOT NULL,
        added INTEGER NOT NULL,
        removed INTEGER,
        content TEXT NOT NULL,
        UNIQUE (dataset, id, added)
    );
    ALTER TABLE rows ADD COLUMN answers BLOB
    """,
)
