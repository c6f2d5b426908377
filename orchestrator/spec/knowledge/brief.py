"""Settings as people are shown them, without the tables that were read into them."""

from typing import Any

from orchestrator.wording import counted


def in_brief(settings: dict[str, Any]) -> dict[str, Any]:
    brief = dict(settings)
    if lessons := settings.get("learn_from"):
        brief["learn_from"] = [f"{x['name']} ({counted(x['results'], 'result')})" for x in lessons]
    brief["parameters"] = {
        name: keys | {"descriptors": _name(keys["descriptors"])} if "descriptors" in keys else keys
        for name, keys in settings.get("parameters", {}).items()
    }
    return brief


def _name(descriptors: dict[str, Any]) -> str:
    return f"{descriptors['name']} (version {descriptors['digest'][:6]})"
