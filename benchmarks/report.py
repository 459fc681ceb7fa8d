"""One line for each figure, beside its target."""


def report(name, value, unit="", most=None, least=None, note=""):
    verdict = ""
    if most is not None:
        verdict = f"{'ok' if value <= most else 'MISSED'} (at most {most:g})"
    if least is not None:
        verdict = f"{'ok' if value >= least else 'MISSED'} (at least {least:g})"
    print(f"{name:<46}{value:>9.3g} {unit:<6}{verdict:<24}{note}", flush=True)
