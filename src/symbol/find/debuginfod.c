#include "symbol/find/debuginfod.h"

#include "base/library.h"
#include "base/units.h"

#include <errno.h>

bool debuginfod_is_wanted(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && urls[strspn(urls, " ")];
}

#if HAVE_DEBUGINFOD && HAVE_ELF
#include <elfutils/debuginfod.h>

#define FUNCTIONS(each)                                                             \
	each(debuginfod_begin) each(debuginfod_end) each(debuginfod_find_debuginfo) \
		each(debuginfod_find_executable) each(debuginfod_set_progressfn)    \
			each(debuginfod_set_user_data) each(debuginfod_get_user_data)

static struct {
	FUNCTIONS(LIBRARY_POINTER)
} library;

struct debuginfod {
	debuginfod_client *client; /* NULL once it has failed. */
	struct remarks *remarks;
	uint64_t asked_ns;
};

static int on_progress(debuginfod_client *client, long done, long total)
{
	const struct debuginfod *server = library.debuginfod_get_user_data(client);

	if (clock_ns(CLOCK_MONOTONIC) - server->asked_ns > NS_PER_S)
		remark(server->remarks, REMARK_NOTE,
		       "waiting for debug files from a server\nto do without, unset "
		       "DEBUGINFOD_URLS");
	return 0;
}

static struct debuginfod *connect_to_servers(struct remarks *remarks)
{
	struct debuginfod *server = NEW(struct debuginfod);
	struct error *error = library_load("libdebuginfod.so.1", "libdebuginfod1",
					   FUNCTIONS(LIBRARY_NAME), &library);

	server->remarks = remarks;
	if (error)
		remark(remarks, REMARK_NOTE, "DEBUGINFOD_URLS is not used: %s\n%s", error->message,
		       error->remedy ?: "");
	else
		server->client = library.debuginfod_begin();
	error_free(error);
	if (server->client) {
		library.debuginfod_set_user_data(server->client, server);
		library.debuginfod_set_progressfn(server->client, on_progress);
	}
	return server;
}

char *debuginfod_fetch(struct debuginfod **servers, struct remarks *remarks,
		       const struct build_id *id, enum fetch what)
{
	if (!id->size || !debuginfod_is_wanted())
		return NULL;

	struct debuginfod *server = *servers = *servers ?: connect_to_servers(remarks);
	char *path = NULL;

	if (!server->client)
		return NULL;
	server->asked_ns = clock_ns(CLOCK_MONOTONIC);

	int result = (what == FETCH_DEBUG_FILE ? library.debuginfod_find_debuginfo
					       : library.debuginfod_find_executable)(
		server->client, id->bytes, (int)id->size, &path);

	if (result >= 0) {
		close(result);
		return path;
	}
	/* A server that doesn't answer would hold the trace up again for every object. */
	if (result != -ENOENT && result != -EFBIG) {
		remark(remarks, REMARK_NOTE,
		       "no more debug files are fetched: %s\ncheck DEBUGINFOD_URLS",
		       strerror(-result));
		library.debuginfod_end(server->client);
		server->client = NULL;
	}
	return NULL;
}

void debuginfod_destroy(struct debuginfod *server)
{
	if (server && server->client)
		library.debuginfod_end(server->client);
	free(server);
}
#else
char *debuginfod_fetch(struct debuginfod **servers, struct remarks *remarks,
		       const struct build_id *id, enum fetch what)
{
	if (HAVE_ELF && id->size && debuginfod_is_wanted())
		remark(remarks, REMARK_NOTE,
		       "this build can't use DEBUGINFOD_URLS\n"
		       "install libdebuginfod-dev and build again");
	return NULL;
}

void debuginfod_destroy(struct debuginfod *server)
{
}
#endif
