#include "symbol/find/debuginfod.h"

#include "base/library.h"
#include "base/map.h"
#include "base/text.h"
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

/* Fetching stops after so many timeouts in a row, or so many in which no download even began. */
enum { MAX_TIMEOUTS = 6, MAX_SILENCES = 3 };

struct debuginfod {
	debuginfod_client *client; /* NULL once it has failed. */
	struct remarks *remarks;
	struct map failed; /* By the request's hash. The library remembers only absences. */
	unsigned timeouts;
	unsigned silences;
	uint64_t asked_ns; /* These three are of the latest request. */
	bool was_asked; /* An answer from the library's cache says nothing of the server. */
	bool is_sending;
};

static int on_progress(debuginfod_client *client, long done, long total)
{
	struct debuginfod *server = library.debuginfod_get_user_data(client);

	server->was_asked = true;
	server->is_sending |= total > 0;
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

static void stop_fetching(struct debuginfod *server, const char *reason)
{
	remark(server->remarks, REMARK_NOTE,
	       "no more debug files are fetched: %s\ncheck DEBUGINFOD_URLS", reason);
	library.debuginfod_end(server->client);
	server->client = NULL;
}

/* One file may be slow, but a server that doesn't answer would hold up the trace for every one. */
static void note_timeout(struct debuginfod *server, const char *file)
{
	const char *limit = getenv("DEBUGINFOD_MAXTIME")   ? "DEBUGINFOD_MAXTIME"
			    : getenv("DEBUGINFOD_TIMEOUT") ? "DEBUGINFOD_TIMEOUT"
							   : NULL;

	/* By default, the library has tried three times, for 90 s each. */
	if (!limit) {
		stop_fetching(server, "the server timed out");
		return;
	}
	remark(server->remarks, REMARK_NOTE, "%s took too long to fetch\nto wait for it, raise %s",
	       file, limit);
	server->timeouts++;
	server->silences = server->is_sending ? 0 : server->silences + 1;
	if (server->timeouts == MAX_TIMEOUTS || server->silences == MAX_SILENCES)
		stop_fetching(server, "one after another took too long");
}

static void note_failure(struct debuginfod *server, int errnum, enum fetch what, const char *name)
{
	AUTO_BUFFER file = { 0 };

	buffer_text(&file, what == FETCH_DEBUG_FILE ? "the debug file of " : "");
	text_printable(&file, name ? text_basename(name) : "an object");
	if (errnum == ETIME)
		note_timeout(server, buffer_string(&file));
	else if (errnum == EFBIG)
		remark(server->remarks, REMARK_NOTE,
		       "%s is too large to fetch\nto have it, raise DEBUGINFOD_MAXSIZE",
		       buffer_string(&file));
	else
		stop_fetching(server, strerror(errnum));
}

char *debuginfod_fetch(struct debuginfod **servers, struct remarks *remarks,
		       const struct build_id *id, enum fetch what, const char *name)
{
	if (!id->size || !debuginfod_is_wanted())
		return NULL;

	struct debuginfod *server = *servers = *servers ?: connect_to_servers(remarks);
	uint64_t key = hash_bytes(id->bytes, id->size) + what;
	char *path = NULL;

	if (!server->client || map_get(&server->failed, key))
		return NULL;
	server->asked_ns = clock_ns(CLOCK_MONOTONIC);
	server->was_asked = server->is_sending = false;

	int result = (what == FETCH_DEBUG_FILE ? library.debuginfod_find_debuginfo
					       : library.debuginfod_find_executable)(
		server->client, id->bytes, (int)id->size, &path);

	if (server->was_asked && result != -ETIME)
		server->timeouts = server->silences = 0;
	if (result >= 0) {
		close(result);
		return path;
	}
	if (result != -ENOENT) {
		map_set(&server->failed, key, 1);
		note_failure(server, -result, what, name);
	}
	return NULL;
}

void debuginfod_destroy(struct debuginfod *server)
{
	if (!server)
		return;
	if (server->client)
		library.debuginfod_end(server->client);
	map_free(&server->failed);
	free(server);
}
#else
char *debuginfod_fetch(struct debuginfod **servers, struct remarks *remarks,
		       const struct build_id *id, enum fetch what, const char *name)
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
