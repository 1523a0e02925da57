"""Holds a JSON report to what is expected of it: a list with one entry for each finding that is no note.

"at" is text on its line, and "related" maps roles to such text; "unrelated" is a role that it must lack; "says" are
values that its words must give, and "unsaid" is one that they must not; any other key is a field of the JSON.
"""


def fault(**more):
    return {"kind": "device-fault", "at": "// blame", "exact": True, **more}


def beside_bystander(line, says):
    return [{"kind": "device-fault", "tied": line, "says": ["nothing tells these 2 apart", says]}]


def source(site):
    return (site or {}).get("source", "")


def matches(finding, key, wanted):
    related = finding.get("related", [])
    if key == "at":
        return wanted in source(finding["site"])
    if key == "device":
        return wanted in source(finding.get("device_site", {}).get("site"))
    if key == "device_file":
        return finding["device_site"]["site"]["file"].endswith(wanted)
    if key == "related":
        return all(
            any(r["role"] == role and text in source(r["site"]) for r in related) for role, text in wanted.items()
        )
    if key == "unrelated":
        return all(r["role"] != wanted for r in related)
    if key == "suspect":
        return any(wanted in source(s["site"]) for s in [finding, *(r for r in related if r["role"] == "suspect")])
    if key == "tied":
        return any(wanted in source(equal["site"]) for equal in finding.get("tied", []))
    if key == "says":
        return all(value in " ".join([finding["message"], *finding["evidence"], finding["advice"]]) for value in wanted)
    if key == "unsaid":
        return not matches(finding, "says", [wanted])
    if key == "idle_over_ms":
        return finding.get("gpu_idle_ns", 0) > wanted * 1e6
    return finding.get(key) == wanted


def mismatches(expected, report):
    """What is wrong with the report, in words."""
    loud = [finding for finding in report["findings"] if finding["severity"] != "note"]
    rotated = any(process["rotated"] for process in report["processes"])
    wrong = [] if report["complete"] or rotated else [f"incomplete: {report['caveats']}"]
    for wanted in expected:
        found = [f for f in loud if all(matches(f, key, value) for key, value in wanted.items())]
        if len(found) == 1:
            loud.remove(found[0])
        else:
            wrong.append(f"{len(found)} findings like {wanted}")
    return wrong + [f"unexpected {f['kind']}: {f['message']} {f['evidence']} at {source(f['site'])}" for f in loud]
