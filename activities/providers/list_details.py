"""What servers say of their models beside the entries of their lists, each in its own form."""

from typing import Any

from council.activities.providers import loose

Details = dict[str, dict[str, Any]]
"""By model id: more fields for its entry, named as other lists name them."""


def of_lm_studio(page: dict[str, Any]) -> Details:
    """Its own API alone gives the context that a model was loaded with."""
    details: Details = {}
    for model in loose.mappings(page.get("models")):
        known = {"capabilities": model.get("capabilities")}
        details.setdefault(loose.string(model.get("key")), known)
        for loaded in loose.mappings(model.get("loaded_instances")):
            context = loose.mapping(loaded.get("config")).get("context_length")
            details[loose.string(loaded.get("id"))] = known | {"context_length": context}
    return details


def of_llama_cpp(page: dict[str, Any]) -> Details:
    """Its list holds a second one, in Ollama's form."""
    return {
        loose.string(model.get("model")): {"capabilities": {"vision": "multimodal" in can}}
        for model in loose.mappings(page.get("models"))
        if isinstance(can := model.get("capabilities"), list)
    }


def of_litellm(page: dict[str, Any]) -> Details:
    """Of a model that it does not know, it says that it is free and cannot see. Neither counts."""
    details: Details = {}
    for group in loose.mappings(page.get("data")):
        known = {key: group.get(key) for key in ("max_input_tokens", "max_output_tokens", "mode")}
        rates = [group.get(f"{side}_cost_per_token") for side in ("input", "output")]
        if any(map(loose.number, rates)):
            known["pricing"] = dict(zip(("prompt", "completion"), rates, strict=True))
        if group.get("supports_vision") is True:
            known["capabilities"] = {"vision": True}
        details[loose.string(group.get("model_group"))] = known
    return details


def sees_pictures(entry: dict[str, Any]) -> bool | None:
    takes = loose.mapping(entry.get("architecture")).get("input_modalities")  # OpenRouter
    if isinstance(takes, list) and takes:
        return "image" in takes
    can = loose.mapping(entry.get("capabilities"))
    said = can.get("vision", loose.mapping(can.get("image_input")).get("supported"))  # Anthropic
    return said if isinstance(said, bool) else None
