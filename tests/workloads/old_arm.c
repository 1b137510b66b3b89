/* A preloaded library that makes the machine seem to be 32-bit ARM with Linux 5.8. */
#include <sys/utsname.h>

int uname(struct utsname *name)
{
	*name = (struct utsname){ .sysname = "Linux", .release = "5.8.18", .machine = "armv7l" };
	return 0;
}
