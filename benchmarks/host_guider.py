"""Time the Anagram Guider against the stock one, on the pocket model in a real ComfyUI.

python -m benchmarks.host_guider
"""

import statistics

import psutil

from tests.host.graphs import POCKET, Runner, empty, guided, guider, node, prompt, stock_prompt

from .host import ROOT, running_host

RUNS = 5
ONE_PROMPT = {"positive": prompt("a duck"), "negative": stock_prompt("")}
GUIDERS = {
    "stock, one prompt": node("CFGGuider", model=POCKET, cfg=2.0, **ONE_PROMPT),
    "one view": guider(prompt_2=None),
    "two views, mean": guider(),
    "two views, attention": guider(fusion="attention"),
    "two views, through pixels": guider(route="pixels", vae=POCKET[2]),
}


def main() -> None:
    with running_host(packs=[ROOT / "tests" / "host" / "pack"]) as host:
        run, process = Runner(host), psutil.Process(host.process.pid)
        for name, each in GUIDERS.items():
            seconds = []
            for seed in range(RUNS + 1):
                before = sum(process.cpu_times()[:2])
                run(guided(each, empty(128, 128), "euler_ancestral", seed, steps=4))
                seconds.append(sum(process.cpu_times()[:2]) - before)
            print(f"{name}: {statistics.median(seconds[1:]):.2f} s of processor time")


if __name__ == "__main__":
    main()
