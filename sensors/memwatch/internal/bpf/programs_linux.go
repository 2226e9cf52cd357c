package bpf

import (
	"slices"

	"github.com/cilium/ebpf"
	"github.com/cilium/ebpf/asm"
)

// Usage is what one process has counted so far. It is the value of the usage
// map, whose key is the process id; key 0 takes what finds no room.
type Usage struct {
	SwapOutPages uint64
	SwapInPages  uint64
	Stalls       uint64
	StallNS      uint64
	Name         [16]byte
}

// The layout of Usage.
const (
	swapOutOffset = 0
	swapInOffset  = 8
	stallsOffset  = 16
	stallNSOffset = 24
	nameOffset    = 32
	usageSize     = 48
)

// finish returns 1, since 0 would hide the event from anyone else who traces it.
func finish() asm.Instructions {
	return asm.Instructions{asm.Mov.Imm(asm.R0, 1).WithSymbol("finish"), asm.Return()}
}

// key is where on the stack a map's key lies: a process id, or a thread's.
const key = -4

// callMap calls a map helper with that key.
func callMap(helper asm.BuiltinFunc, table *ebpf.Map) asm.Instructions {
	return asm.Instructions{
		asm.LoadMapPtr(asm.R1, table.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, key),
		helper.Call(),
	}
}

// reportVictim notes each task that the OOM killer marks.
func reportVictim(layout format, victims *ebpf.Map) (asm.Instructions, error) {
	pid, err := layout.word("pid")
	if err != nil {
		return nil, err
	}
	const stamp, process = -8, -12
	return slices.Concat(asm.Instructions{
		asm.LoadMem(asm.R7, asm.R1, pid, asm.Word),
		// The field names a thread. One that marks itself is replaced by its process.
		asm.FnGetCurrentPidTgid.Call(),
		asm.Mov.Reg32(asm.R1, asm.R0),
		asm.JNE.Reg(asm.R1, asm.R7, "note"),
		asm.RSh.Imm(asm.R0, 32),
		asm.Mov.Reg(asm.R7, asm.R0),

		asm.FnKtimeGetNs.Call().WithSymbol("note"),
		asm.StoreMem(asm.RFP, stamp, asm.R0, asm.DWord),
		asm.StoreMem(asm.RFP, process, asm.R7, asm.Word),
		asm.LoadMapPtr(asm.R1, victims.FD()),
		asm.Mov.Reg(asm.R2, asm.RFP),
		asm.Add.Imm(asm.R2, stamp),
		asm.Mov.Reg(asm.R3, asm.RFP),
		asm.Add.Imm(asm.R3, process),
		asm.Mov.Imm(asm.R4, 0),
		asm.FnMapUpdateElem.Call(),
	}, finish()), nil
}

// findUsage leaves the current process's Usage in R0, making it if need be,
// and 1 in R1. It keeps R6 to R9.
func findUsage(usage *ebpf.Map) asm.Instructions {
	const fresh, onlyIfAbsent = -8 - usageSize, 1
	lookUp := append(callMap(asm.FnMapLookupElem, usage), asm.JNE.Imm(asm.R0, 0, "found"))
	program := slices.Concat(asm.Instructions{
		asm.FnGetCurrentPidTgid.Call(),
		asm.RSh.Imm(asm.R0, 32),
		asm.StoreMem(asm.RFP, key, asm.R0, asm.Word),
	}, lookUp)
	for offset := int16(0); offset < usageSize; offset += 8 {
		program = append(program, asm.StoreMem(asm.RFP, fresh+offset, asm.R0, asm.DWord)) // R0 is 0 here
	}
	return slices.Concat(program, asm.Instructions{
		asm.Mov.Reg(asm.R1, asm.RFP),
		asm.Add.Imm(asm.R1, fresh+nameOffset),
		asm.Mov.Imm(asm.R2, usageSize-nameOffset),
		asm.FnGetCurrentComm.Call(),
		asm.Mov.Reg(asm.R3, asm.RFP),
		asm.Add.Imm(asm.R3, fresh),
		asm.Mov.Imm(asm.R4, onlyIfAbsent),
	}, callMap(asm.FnMapUpdateElem, usage), lookUp, asm.Instructions{
		asm.StoreImm(asm.RFP, key, 0, asm.Word),
	}, lookUp, asm.Instructions{
		asm.Ja.Label("finish"),
		asm.Mov.Imm(asm.R1, 1).WithSymbol("found"),
	})
}

// add adds a register to a counter of the Usage in R0, atomically.
func add(offset int16, amount asm.Register) asm.Instructions {
	return asm.Instructions{
		asm.Mov.Reg(asm.R2, asm.R0),
		asm.Add.Imm(asm.R2, int32(offset)),
		asm.StoreXAdd(asm.R2, amount, asm.DWord),
	}
}

// count adds one to a counter of the current process.
func count(usage *ebpf.Map, offset int16) asm.Instructions {
	return slices.Concat(findUsage(usage), add(offset, asm.R1), finish())
}

// countSwapOut counts the pages that reclaim writes, less those that belong to files.
func countSwapOut(layout format, usage *ebpf.Map) (asm.Instructions, error) {
	flags, err := layout.word("reclaim_flags")
	if err != nil {
		return nil, err
	}
	const anonymous = 1 // RECLAIM_WB_ANON
	return slices.Concat(asm.Instructions{
		asm.LoadMem(asm.R0, asm.R1, flags, asm.Word),
		asm.And.Imm(asm.R0, anonymous),
		asm.JEq.Imm(asm.R0, 0, "finish"),
	}, count(usage, swapOutOffset)), nil
}

// beginStall notes when the current thread began to reclaim memory.
func beginStall(begun *ebpf.Map) asm.Instructions {
	const stamp = -16
	return slices.Concat(asm.Instructions{
		asm.FnGetCurrentPidTgid.Call(),
		asm.StoreMem(asm.RFP, key, asm.R0, asm.Word),
		asm.FnKtimeGetNs.Call(),
		asm.StoreMem(asm.RFP, stamp, asm.R0, asm.DWord),
		asm.Mov.Reg(asm.R3, asm.RFP),
		asm.Add.Imm(asm.R3, stamp),
		asm.Mov.Imm(asm.R4, 0),
	}, callMap(asm.FnMapUpdateElem, begun), finish())
}

// endStall counts the stall that beginStall noted, and its length.
func endStall(begun, usage *ebpf.Map) asm.Instructions {
	return slices.Concat(asm.Instructions{
		asm.FnGetCurrentPidTgid.Call(),
		asm.StoreMem(asm.RFP, key, asm.R0, asm.Word),
	}, callMap(asm.FnMapLookupElem, begun), asm.Instructions{
		asm.JEq.Imm(asm.R0, 0, "finish"),
		asm.LoadMem(asm.R7, asm.R0, 0, asm.DWord),
		asm.FnKtimeGetNs.Call(),
		asm.Mov.Reg(asm.R6, asm.R0),
		asm.Sub.Reg(asm.R6, asm.R7),
	}, callMap(asm.FnMapDeleteElem, begun),
		findUsage(usage), add(stallsOffset, asm.R1), add(stallNSOffset, asm.R6), finish())
}
