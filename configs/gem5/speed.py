"""Times the atomic CPU on the host, from a checkpoint at the start of the region of interest.

With `stock_mmu` in the spec, gem5's own MMU runs it. That MMU has no PCC registers, so
this stops after `instructions`, before the guest next writes one.
"""

import time

import m5
import run


def time_roi(spec: run.Spec) -> run.Spec:
    simulation = run.start(spec)
    simulation.cores[0].cpu.scheduleInstStop(0, spec["instructions"], "enough")
    m5.simulate(1)
    begun = time.process_time()
    cause = m5.simulate().getCause()
    return {"status": cause, "seconds": time.process_time() - begun}


if __name__ == "__m5_main__":
    run.main(time_roi)
