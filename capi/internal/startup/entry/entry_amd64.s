#include "textflag.h"

// void gokern_start(int argc, char **argv), with C's calling convention.
TEXT gokern_start(SB), NOSPLIT|NOFRAME, $0
	MOVQ $1, DI
	LEAQ gokern_start_vector(SB), SI
	JMP  _rt0_amd64_linux_lib(SB)
