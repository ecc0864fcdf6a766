"""Generates the requests. Everyone in them is made up."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import count

from harness_gym.envs.criteria import Draft
from harness_gym.envs.crm.book import SEARCH, STATUSES, TOOLS, WRITERS, Contact
from harness_space import Briefing, ToolCall
from harness_space.hashing import stable_hash

_GIVEN = ("Amara", "Bruno", "Chen", "Dalia", "Emil", "Farah", "Goran", "Hana", "Ivo", "Jun", "Kofi")
_FAMILY = ("Abara", "Berg", "Costa", "Demir", "Engel", "Fujii", "Grant", "Haddad", "Iyer", "Joshi")
_NAMES = [f"{given} {family}" for given in _GIVEN for family in _FAMILY]
_COMPANIES = ("Alder Works", "Birch Labs", "Cedar Foods", "Elm Freight", "Fir Media", "Oak Tools")
_RULES = (
    "You look after a contact book. Carry out the request with the tools, and change nothing else.",
    "Different people can share a name, so look a contact up before you change it.",
    "Copy values exactly as they are given. End by saying what you did.",
)
_BYSTANDERS = 10


@dataclass(frozen=True)
class CRMRequest:
    """`values` are those that the request's own words tell the policy to store."""

    id: str
    subtype: str
    briefing: Briefing
    contacts: Mapping[str, Contact]
    values: tuple[str, ...]
    solution: Draft


class _Dice:
    """Unlike `random`, it gives the same draws in every version of Python."""

    def __init__(self, key: str) -> None:
        self._key, self._draws = key, count()

    def below(self, limit: int) -> int:
        return stable_hash("crm", self._key, next(self._draws)) % limit

    def pick(self, choices: Sequence[str], but: str = "") -> str:
        allowed = [choice for choice in choices if choice != but]
        return allowed[self.below(len(allowed))]

    def distinct(self, limit: int, how_many: int) -> list[int]:
        drawn: dict[int, None] = {}
        while len(drawn) < how_many:
            drawn[self.below(limit)] = None
        return list(drawn)

    def contact(self, name: str, company: str) -> dict[str, str]:
        domain = f"{company.split()[0].lower()}.example"
        return {
            "name": name,
            "email": f"{name.lower().replace(' ', '.')}@{domain}",
            "phone": f"{200 + self.below(700)}-555-01{self.below(100):02d}",
            "company": company,
            "status": self.pick(STATUSES),
        }


# A trainer opens an env for each of a batch's episodes, and every env lists the same requests.
@lru_cache(maxsize=4096)
def generate(operation: str, number: int) -> CRMRequest:
    """The person meant always has a namesake at another company."""
    task_id = f"{operation}-{number:03d}"
    dice = _Dice(task_id)
    names = [_NAMES[index] for index in dice.distinct(len(_NAMES), _BYSTANDERS)]
    key, spare_key, *keys = (f"C{1000 + n}" for n in dice.distinct(8000, _BYSTANDERS + 2))
    contacts = {k: dice.contact(n, dice.pick(_COMPANIES)) for k, n in zip(keys, names, strict=True)}
    name, company = names[0], dice.pick(_COMPANIES, but=contacts[keys[0]]["company"])
    person, who = dice.contact(name, company), f"{name} of {company}"
    values: tuple[str, ...] = ()
    if operation == "create":
        text = "Add {name} of {company}: email {email}, phone {phone}, status {status}."
        text, arguments, values = text.format(**person), person, tuple(person.values())
        answer = f"I created a contact for {who}."
    elif operation == "update":
        contacts[key] = person
        fresh = {
            "email": person["email"].replace(".", "_", 1),
            "phone": f"{900 + dice.below(90)}-555-01{dice.below(100):02d}",
            "status": dice.pick(STATUSES, but=person["status"]),
        }
        chosen = dict(list(fresh.items())[i] for i in dice.distinct(3, 1 + dice.below(2)))
        wishes = " and ".join(f"the {field} to {value}" for field, value in chosen.items())
        text, values = f"For {who}, set {wishes}.", tuple(chosen.values())
        arguments, answer = {"contact_id": key, **chosen}, f"I updated {who}."
    elif operation == "delete":
        contacts[key] = person
        text = f"{who} has asked to be taken out of the contact book. Delete that contact."
        arguments, answer = {"contact_id": key}, f"I deleted {who}."
    else:
        lacking, held = ("phone", "email") if dice.below(2) else ("email", "phone")
        contacts[key] = {**person, lacking: ""}
        contacts[spare_key] = {**person, held: "", "status": dice.pick(STATUSES)}
        text = f"{who} was entered twice. Merge the two, keeping the record whose {held} is set."
        arguments = {"survivor_id": key, "duplicate_id": spare_key}
        answer = f"I merged the two records of {who}."
    calls = (ToolCall(SEARCH.name, {"query": name}), ToolCall(WRITERS[operation].name, arguments))
    briefing, book = Briefing(text, TOOLS, _RULES), dict(sorted(contacts.items()))
    return CRMRequest(task_id, operation, briefing, book, values, Draft(answer, calls))
