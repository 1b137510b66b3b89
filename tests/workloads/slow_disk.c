/* A library whose fdatasync waits, for as long as the file "disk-is-busy" exists. */
#include <fcntl.h>
#include <unistd.h>

int fdatasync(int fd)
{
	if (access("disk-is-busy", F_OK) == 0)
		close(open("disk-was-asked", O_CREAT | O_WRONLY, 0600));
	while (access("disk-is-busy", F_OK) == 0)
		usleep(1000);
	return 0;
}
