#include "textflag.h"

// func GoroutineSlot() uintptr
TEXT ·GoroutineSlot(SB), NOSPLIT, $0-8
	MOVQ TLS, AX
	MOVQ AX, ret+0(FP)
	RET
