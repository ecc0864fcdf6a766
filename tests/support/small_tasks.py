"""Tiny made-up files in the formats of the small families."""

import json

PROBLEM = {
    "task_id": "Own/0",
    "prompt": 'def double(n):\n    """>>> double(2)\n    4\n    double(0) => 0\n    """\n',
    "entry_point": "double",
    "canonical_solution": "    return 2 * n\n",
    "test": "def check(candidate):\n    assert candidate(21) == 42\n",
}
QUESTION = {
    "_id": "q1",
    "question": "Which river runs through Ada's town?",
    "answer": "the Blue Lée",
    "type": "bridge",
    "context": [["Ada", ["Ada lives in Orm."]], ["Orm", ["The Blue Lée runs through it."]]],
    "supporting_facts": [["Ada", 0], ["Orm", 0]],
}
_COLUMNS = [{"name": "the key"}, {"name": "n"}]
_ON_TABLE = {
    "add_description": "The table is t.",
    "table": {"table_name": "t", "table_info": {"columns": _COLUMNS, "rows": [["a", 1]]}},
}
TABLE_TASKS = [
    {
        **_ON_TABLE,
        "description": "Add b, 2.",
        "type": ["INSERT"],
        "label": ["INSERT INTO t VALUES ('b', 2)"],
        "answer_md5": "[('94daf81f5ba0a57d9f93c36e502f5e0d',)]",
    },
    {**_ON_TABLE, "description": "How many are z?", "type": ["counting"], "label": ["0.0"]},
]


def write_lines(path, records):
    path.write_text("".join(json.dumps(r, ensure_ascii=False) + "\n" for r in records), "utf-8")
    return path
