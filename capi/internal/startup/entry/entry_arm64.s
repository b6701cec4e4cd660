#include "textflag.h"

// void gokern_start(int argc, char **argv), with C's calling convention.
TEXT gokern_start(SB), NOSPLIT|NOFRAME, $0
	MOVD $1, R0
	MOVD $gokern_start_vector(SB), R1
	JMP  _rt0_arm64_linux_lib(SB)
