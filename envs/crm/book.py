"""The contact book, its six tools, and the difference between two states of it."""

import json
from collections import Counter
from collections.abc import Mapping

from harness_gym.envs.small.words import words
from harness_gym.envs.small.world import Refusal, text_argument
from harness_space import ToolCall, ToolSpec

Contact = Mapping[str, str]
STATUSES = ("lead", "active", "inactive")
_DETAILS = {
    "name": text_argument("Given and family names."),
    "email": text_argument("The address for mail."),
    "phone": text_argument("The number to call."),
    "company": text_argument("Where the person works."),
    "status": {**text_argument("The stage of the relationship."), "enum": list(STATUSES)},
}
FIELDS = tuple(_DETAILS)
_WHICH = {"contact_id": text_argument("The record's id, such as C1234.")}

SEARCH = ToolSpec(
    "search_contacts",
    "List matching contacts: those that hold every one of some words, in any field.",
    {"query": text_argument("The words to look for.")},
)
GET = ToolSpec("get_contact", "Show one contact in full.", _WHICH)
CREATE = ToolSpec(
    "create_contact", "Add new contact details as a record of their own.", _DETAILS, FIELDS[1:]
)
UPDATE = ToolSpec(
    "update_contact",
    "Change contact fields. Those left out stay as they are.",
    {**_WHICH, **_DETAILS},
    FIELDS,
)
DELETE = ToolSpec("delete_contact", "Remove one contact for good.", _WHICH)
MERGE = ToolSpec(
    "merge_contacts",
    "Combine two contacts: fill the empty fields of one from the other, then remove the other.",
    {
        "survivor_id": text_argument("The id of the record that stays."),
        "duplicate_id": text_argument("The id of the record that goes."),
    },
)
TOOLS = (SEARCH, GET, CREATE, UPDATE, DELETE, MERGE)
WRITERS = {"create": CREATE, "update": UPDATE, "delete": DELETE, "merge": MERGE}


class Book:
    """Contacts are replaced, never changed in place, so a shallow copy is a whole one."""

    def __init__(self, contacts: Mapping[str, Contact], created: int = 0) -> None:
        self.contacts = dict(contacts)
        self.created = created

    def run(self, call: ToolCall) -> str:
        given = {name: value.strip() for name, value in call.arguments.items()}
        details = {field: given[field] for field in FIELDS if field in given}
        if details.get("name") == "":
            raise Refusal("A contact cannot be nameless.")
        match call.tool:
            case SEARCH.name:
                wanted = words(given["query"])
                found = [
                    self.show(key)
                    for key, contact in self.contacts.items()
                    if wanted <= words(" ".join([key, *contact.values()]))
                ]
                return "\n".join(found) or "No contact matches."
            case GET.name:
                return self.show(self._known(given["contact_id"]))
            case CREATE.name:
                self.created += 1
                key = f"C{9000 + self.created}"
                self.contacts[key] = {**dict.fromkeys(FIELDS, ""), "status": "lead", **details}
                return f"Created {self.show(key)}"
            case UPDATE.name:
                key = self._known(given["contact_id"])
                if not details:
                    raise Refusal("Give at least one field to change.")
                self.contacts[key] = {**self.contacts[key], **details}
                return f"Updated {self.show(key)}"
            case DELETE.name:
                del self.contacts[self._known(given["contact_id"])]
                return f"Deleted {given['contact_id']}."
        return self._merge(self._known(given["survivor_id"]), self._known(given["duplicate_id"]))

    def show(self, key: str) -> str:
        return json.dumps({"id": key, **self.contacts[key]}, ensure_ascii=False)

    def changes_from(self, before: Mapping[str, Contact]) -> Counter[tuple[str, ...]]:
        """A new contact goes by "new", since its id depends on the route taken."""
        changes: Counter[tuple[str, ...]] = Counter()
        changes.update((key, "removed") for key in before if key not in self.contacts)
        for key, contact in self.contacts.items():
            old = before.get(key, dict.fromkeys(FIELDS, ""))
            label = key if key in before else "new"
            changes.update((label, f, contact[f]) for f in FIELDS if contact[f] != old[f])
        return changes

    def _merge(self, kept: str, dropped: str) -> str:
        if kept == dropped:
            raise Refusal("A contact cannot be combined with itself.")
        other = self.contacts.pop(dropped)
        self.contacts[kept] = {f: value or other[f] for f, value in self.contacts[kept].items()}
        return f"Merged into {self.show(kept)}"

    def _known(self, key: str) -> str:
        if key not in self.contacts:
            raise Refusal("No contact has that id.")
        return key
