"""Sets figures beside those that an earlier release stored, whose intervals were too narrow."""

UNCERTAIN = {"low", "high", "score_low", "score_high", "p", "p_holm", "significant", "findings"}


def without_uncertainty(data):
    if isinstance(data, dict):
        return {k: None if k in UNCERTAIN else without_uncertainty(v) for k, v in data.items()}
    return list(map(without_uncertainty, data)) if isinstance(data, list) else data
