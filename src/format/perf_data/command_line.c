/*
 * Parts perf's own options from the command that it ran. No `--` need lie between them, and an
 * option that pgflt doesn't know may or may not take the next word, so every reading is followed.
 */
#include "format/perf_data/header.h"

#include "base/text.h"

enum { MAX_WORDS = 4096, MAX_COMM = 15 };

/* What a word is in some reading. */
enum {
	IS_READ = 1 << 0, /* It comes where perf would take an option. */
	IS_PROGRAM = 1 << 1,
	IS_CPUS = 1 << 2,
	IS_FILTER = 1 << 3,
	IS_SWITCH_OUTPUT = 1 << 4,
};

/* What may follow an option. */
enum follower { NO_VALUE = 1 << 0, VALUE = 1 << 1, EITHER = NO_VALUE | VALUE };

/* A value that is optional must be joined to its option, so such an option counts as plain. */
static const char plain_letters[] = "abBdginNPqRsTvW", joined_letters[] = "ISz";
static const char valued_letters[] = "cCDeFGjkmoprtu";
static const char plain_names[] =
	"no-*,aio,all-cgroups,all-cpus,all-kernel,all-user,aux-sample,branch-any,buildid-all,"
	"buildid-mmap,code-page-size,compression-level,data,data-page-size,debuginfod,exclude-perf,"
	"intr-regs,kcore,kernel-callchains,namespaces,off-cpu,overwrite,per-thread,period,"
	"phys-data,quiet,raw-samples,running-time,sample-cpu,sample-identifier,snapshot,stat,"
	"strict-freq,switch-events,switch-output,tail-synthesize,threads,timestamp,"
	"timestamp-boundary,timestamp-filename,transaction,user-callchains,user-regs,verbose,"
	"weight";
static const char valued_names[] =
	"addr-filter,affinity,branch-filter,call-graph,cgroup,clockid,control,count,cp,cpu,delay,"
	"event,filter,"
	"freq,max-size,mmap-flush,mmap-pages,num-thread-synthesize,output,pid,proc-map-timeout,"
	"realtime,switch-max-files,switch-output-event,synth,tid,uid,vmlinux";

/* Past the last word is "", in which a reading with no command ends. */
static const char *word_at(const struct perf_data_header *header, size_t at)
{
	string_id word = at < header->words.count ? header->words.items[at].text : 0;

	return trace_string(header->trace, word) ?: "";
}

static string_id line_from(const struct perf_data_header *header, size_t first)
{
	AUTO_BUFFER line = { 0 };

	for (size_t at = first; at < header->words.count; at++) {
		buffer_repeat(&line, ' ', at > first);
		text_shell(&line, word_at(header, at));
	}
	return line.size ? catalog_add_string(&header->trace->catalog, buffer_string(&line)) : 0;
}

static enum follower read_name(struct perf_data_word *word, const char *text)
{
	size_t length = strcspn(text, "=");
	AUTO_FREE char *name = string_format("%.*s", (int)length, text);

	word->value = text[length] ? text + length + 1 : NULL;
	/* perf takes any start of a name that is like no other. The last two are simpleperf's. */
	if (text_matches_any("cp,cpu", name))
		word->roles |= IS_CPUS;
	if (text_matches_any("fi,fil,filt,filte,filter,addr-filter,tp-filter", name))
		word->roles |= IS_FILTER;
	if (text_starts(name, "switch-o"))
		word->roles |= IS_SWITCH_OUTPUT;
	if (word->value || text_matches_any(plain_names, name))
		return NO_VALUE;
	return text_matches_any(valued_names, name) ? VALUE : EITHER;
}

static enum follower read_letters(struct perf_data_word *word, const char *text, bool knows)
{
	unsigned follower = 0;

	for (; *text; text++) {
		if (*text == 'C' && !(word->roles & IS_CPUS)) {
			word->roles |= IS_CPUS;
			word->value = text[1] ? text + 1 : NULL;
		}
		if (knows && strchr(plain_letters, *text))
			continue;
		if (knows && strchr(joined_letters, *text))
			break;
		follower |= text[1] ? NO_VALUE : VALUE;
		if (knows && strchr(valued_letters, *text))
			return follower;
	}
	return follower | NO_VALUE;
}

/* Where the words after `record` begin, or 0. perf inject, for one, saves its own line instead. */
static size_t after_record(const struct perf_data_header *header)
{
	for (size_t at = 1; at < header->words.count; at++)
		if (text_matches_any("rec,reco,recor,record", word_at(header, at)))
			return at + 1;
	return 0;
}

/* Tools such as perf mem have other options, which may even come after the program. */
static void follow_readings(struct perf_data_header *header, size_t first)
{
	bool knows = first == 2 || (first == 3 && text_equal(word_at(header, 1), "trace"));
	struct perf_data_word *words = header->words.items;

	words[first].roles = IS_READ;
	for (size_t at = 1; at <= header->words.count; at++) {
		const char *text = word_at(header, at);
		enum follower follower = NO_VALUE;

		if (knows && !(words[at].roles & IS_READ))
			continue;
		if (text[0] != '-' || !text[1]) {
			words[at].roles |= at >= first ? IS_PROGRAM : 0U;
			continue;
		}
		if (text[1] != '-')
			follower = read_letters(&words[at], text + 1, knows);
		else if (text[2])
			follower = read_name(&words[at], text + 2);
		else if (at >= first)
			words[at + 1].roles |= IS_PROGRAM;
		words[at + 1].roles |= follower & NO_VALUE ? IS_READ : 0U;
		words[at + 2].roles |= follower & VALUE ? IS_READ : 0U;
	}
}

/* The words that may be the program lie from `first` to `last`. With none, first is the greater. */
struct places {
	size_t first;
	size_t last;
};

static struct places find_program(const struct perf_data_header *header, const char *comm)
{
	struct places places = { header->words.count + 1, header->words.count };

	for (size_t at = 0; at <= header->words.count && header->has_arguments; at++) {
		if (header->words.items[at].roles & IS_PROGRAM &&
		    (!comm || !strncmp(text_basename(word_at(header, at)), comm, MAX_COMM)))
			places = (struct places){ MIN(places.first, at), at };
	}
	return places;
}

bool perf_data_doubts_program(const struct perf_data_header *header)
{
	struct places places = find_program(header, NULL);

	VECTOR_EACH(event, &header->events)
		if (event->starts_at_exec)
			return places.first < places.last;
	return false;
}

void perf_data_read_command_line(struct perf_data_header *header, struct reader *body)
{
	uint32_t count = reader_u32(body);

	VECTOR_FREE(&header->words);
	while (header->words.count < MIN(count, MAX_WORDS) && body->left)
		VECTOR_PUSH(&header->words,
			    (struct perf_data_word){ perf_data_read_text(header, body) });
	VECTOR_RESERVE(&header->words, header->words.count + 2);
	header->trace->info.invocation = line_from(header, 0);
	header->lacks_words = header->words.count < count;

	size_t first = after_record(header);

	header->has_arguments = first;
	if (first)
		follow_readings(header, first);
}

/* The events' attributes don't hold these choices. */
static void note_choice(struct perf_data_header *header, size_t at, bool is_sure)
{
	const struct perf_data_word *word = &header->words.items[at];
	string_id *choice = word->roles & IS_CPUS ? &header->chosen_cpus : &header->event_filter;
	const char *value = is_sure ? word->value ?: word_at(header, at + 1)
				    : "(withheld, as it may be an argument of the program's)";

	header->is_one_of_many |= (word->roles & IS_SWITCH_OUTPUT) != 0;
	if (word->roles & (IS_CPUS | IS_FILTER) && *value)
		*choice = catalog_add_string(&header->trace->catalog, value);
}

void perf_data_settle_command(struct perf_data_header *header, const char *comm)
{
	struct places places = find_program(header, comm);

	if (places.first > places.last)
		places = find_program(header, NULL);
	/* What may be perf's counts as a choice, but only what must be is quoted. */
	for (size_t at = 0; at < places.last; at++)
		note_choice(header, at, at < places.first);
	if (places.first == places.last)
		header->trace->info.command = line_from(header, places.first);
	if (header->lacks_words && places.last == header->words.count)
		header->has_arguments = false;
}
