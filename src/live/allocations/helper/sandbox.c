/* A seccomp filter may kill a program for a system call that only this library would make. */
#include "live/allocations/helper/helper.h"

enum { SET_SECCOMP = 22, PRCTL_STRICT = 1, SECCOMP_STRICT = 0, SECCOMP_FILTER = 1 };

/* Programs ask what the kernel has by calls that must fail: with no filter, or with bad flags. */
void sandbox_note_call(word number, word a, word b, word c)
{
	if (number == SYS_prctl && (int)a == SET_SECCOMP && ((int)b == PRCTL_STRICT || c))
		sender_retire(REACH_SANDBOXED);
	if (number == SYS_seccomp &&
	    ((int)a == SECCOMP_STRICT ? !(int)b : (int)a == SECCOMP_FILTER && c))
		sender_retire(REACH_SANDBOXED);
}

STAND_IN(prctl)
{
	sandbox_note_call(SYS_prctl, a, b, c);
	return CALL_ORIGINAL(ENTRY_prctl);
}
