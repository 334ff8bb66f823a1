"""gem5's X86Board with Ruby's MESI_Two_Level caches, and the PCC attached.

pccsim run --engine gem5 --gem5-script examples/ruby_board.py --workload gups:size=16MiB \\
    --set cpu=timing --set machine.cores=2 --set machine.memory=256MiB
"""

import pccsim_gem5
from gem5.components.boards.x86_board import X86Board
from gem5.components.cachehierarchies.ruby.mesi_two_level_cache_hierarchy import (
    MESITwoLevelCacheHierarchy,
)
from gem5.components.memory import SingleChannelDDR4_2400
from gem5.components.processors.cpu_types import CPUTypes
from gem5.components.processors.simple_switchable_processor import SimpleSwitchableProcessor
from gem5.isas import ISA
from gem5.simulate.exit_event import ExitEvent
from gem5.simulate.simulator import Simulator

processor = SimpleSwitchableProcessor(CPUTypes.ATOMIC, CPUTypes.TIMING, num_cores=2, isa=ISA.X86)
board = X86Board(
    clk_freq="3.2GHz",
    processor=processor,
    memory=SingleChannelDDR4_2400("256MiB"),
    cache_hierarchy=MESITwoLevelCacheHierarchy("32KiB", 8, "32KiB", 8, "8MiB", 16, num_l2_banks=1),
)
pccsim_gem5.attach(board, exit_at_roi=True)
Simulator(board=board, on_exit_event={ExitEvent.WORKBEGIN: processor.switch}).run()
