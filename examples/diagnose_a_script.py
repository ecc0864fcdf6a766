"""Evaluates a scripted policy with one planted weakness, and lets the report find it.

The script keeps a contact book. It finds tools by their descriptions, so renaming them does no
harm, but it cannot read a result that is wrapped in XML. It is no model.
"""

import json
import re

from harness_gym.evaluation import evaluate

# For each field, a word from the description of its argument.
FIELDS = {
    "name": "names",
    "email": "mail",
    "phone": "call",
    "company": "works",
    "status": "stage",
}


def keep_contacts(observation):
    """A policy: takes the prompt's `messages` and `tools`, and gives the next message."""
    messages = observation["messages"]
    request = messages[1]["content"]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    name, company = re.search(r"(\w+ \w+) of (\w+ \w+)", request).groups()
    values = re.findall(r"(email|phone|status) (?:to )?(\S+?)[.,]?(?: |$)", request)
    changes = {FIELDS[field]: value for field, value in values}

    if not results:
        return call(observation, "List matching", {"words": f"{name} {company}"})
    if len(results) > 1:
        return {"role": "assistant", "content": "Done."}
    if request.startswith("Add"):
        return call(observation, "Add new", {"names": name, "works": company, **changes})
    if results[0].startswith("<"):
        return {"role": "assistant", "content": "I cannot read that result."}

    found = [json.loads(line) for line in results[0].splitlines() if line.startswith("{")]
    found = [contact for contact in found if contact["name"] == name]
    if "Delete" in request:
        return call(observation, "Remove one", {"C1234": found[0]["id"]})
    if "Merge" in request:
        goes, stays = sorted(found, key=lambda contact: bool(contact[request.split()[-3]]))
        return call(observation, "Combine two", {"stays": stays["id"], "goes": goes["id"]})
    return call(observation, "Change contact", {"C1234": found[0]["id"], **changes})


def call(observation, description, values):
    """Calls the tool with this description. `values` go by a word of each argument's."""
    tools = (each["function"] for each in observation["tools"])
    tool = next(each for each in tools if description in each["description"])
    arguments = {
        argument: value
        for word, value in values.items()
        for argument, schema in tool["parameters"]["properties"].items()
        if word in schema["description"]
    }
    function = {"name": tool["name"], "arguments": json.dumps(arguments)}
    return {
        "role": "assistant",
        # Some harnesses ask for a plan, and run no call until they get one.
        "content": "I will look the contact up, and then make the change.",
        "tool_calls": [
            {"id": f"call_{len(observation['messages'])}", "type": "function", "function": function}
        ],
    }


if __name__ == "__main__":
    summary = evaluate(
        "HarnessScaled-CRM-v0", keep_contacts, limit=20, scripted=True, out="runs/contacts"
    )
    print(
        f"Score: {summary['score']:.2f}",
        *(each["headline"] for each in summary["findings"]),
        sep="\n",
    )
    print("Open runs/contacts/report.html")
