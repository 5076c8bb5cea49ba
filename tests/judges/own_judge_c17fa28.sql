-- The cache that release c17fa28 wrote for v1/judge.py in test_what_a_part_uses.py.
BEGIN TRANSACTION;
CREATE TABLE calls (
    judge TEXT, pairs TEXT, reply TEXT, prompt_tokens INTEGER, completion_tokens INTEGER
);
CREATE TABLE judges (judge TEXT PRIMARY KEY, identity TEXT, last_rubric TEXT);
INSERT INTO "judges" VALUES('d945fe83229946ff','{"own": "9e8f554558ac4ca2", "subcategories": {}, "code": 1}','26fb4181278f22f6');
CREATE TABLE studies (round_trip TEXT PRIMARY KEY);
CREATE TABLE verdicts (
    judge TEXT, pair TEXT, verdict TEXT, PRIMARY KEY (judge, pair)
);
INSERT INTO "verdicts" VALUES('d945fe83229946ff','0fb17123e5bf242c','{"label": "added", "score": null, "reason": "", "words": [], "subcategory": null}');
COMMIT;
PRAGMA user_version = 1;
