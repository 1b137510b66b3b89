#include "symbol/jit/advice.h"

#include "base/text.h"
#include "base/units.h"

#define ASK_JVM "jcmd PID Compiler.perfmap"

static const struct {
	const char *files;
	const char *for_names;
	const char *for_times; /* What makes it write a jitdump. */
} runtimes[JIT_RUNTIMES] = {
	{ "", "have the runtime write a perf map or a jitdump" },
	{ "libjvm.so",
	  "give java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit (17 or later)\n"
	  "or, while it runs: " ASK_JVM,
	  "give java -agentpath: with the whole path of libperf-jvmti.so, which is a part of "
	  "perf" },
	{ "node,nodejs,libnode.so*", "give node --perf-basic-prof or --perf-prof",
	  "give node --perf-prof" },
	{ "libcoreclr.so", "set DOTNET_PerfMapEnabled=1", "set DOTNET_PerfMapEnabled=1" },
	{ "beam.smp", "give erl +JPperf true" },
	{ "llvmjit.so", "set jit_profiling_support=on in PostgreSQL" },
	{ "wasmtime", "give wasmtime --profile=perfmap", "give wasmtime --profile=jitdump" },
	{ "ruby,ruby[0-9]*,libruby*.so*", "for YJIT's code, give ruby --yjit-perf (3.3 or later)" },
	{ "luajit*,libluajit*", "use a LuaJIT that was built with -DLUAJIT_USE_PERFTOOLS" },
	{ "libjulia*.so*", "set ENABLE_JITPROFILING=1" },
	{ "deno", "give deno --v8-flags=--perf-basic-prof", "give deno --v8-flags=--perf-prof" },
	{ "libmonosgen*,mono,mono-sgen", "give mono --jitmap" },
};

static const struct {
	const char *why;
	const char *cure; /* NULL for the runtime's own. */
} lacks[LACKS] = {
	[LACK_UNKNOWN] = { "the recording holds none" },
	[LACK_NO_LIST] = { "the process has no perf map or jitdump" },
	[LACK_UNLISTED] = { "the runtime's list leaves that code out", "" },
	[LACK_FORBIDDEN] = { "this user may not read the runtime's list", "run pgflt as root" },
	[LACK_UNSEEN] = { "the process ended before pgflt could look at it, and left no perf map "
			  "here",
			  "if it had a /tmp of its own, attach to it, or have its parent share "
			  "that and outlast it" },
	[LACK_UNWRITTEN] = { "the runtime had yet to write their names when tracing ended",
			     "trace it until it exits" },
	[LACK_LATE] = { "the runtime wrote their names only after they had been shown",
			"use pgflt record, and open the recording" },
	[LACK_NO_TIMES] = { "the perf map has several functions at those addresses, and no times" },
	[LACK_OTHER_CLOCK] = { "the jitdump has several functions at those addresses, and another "
			       "clock than the faults",
			       "both need CLOCK_MONOTONIC, as with: perf record -k mono" },
	[LACK_CHANGED] = { "the code's page was changed after a fork, so the parent's "
			   "names may not hold",
			   "have the child write a perf map of its own" },
	[LACK_NO_DUMP] = { "the jitdump that the process mapped is gone, or has been replaced",
			   "for a saved input, give --symfs a folder with a copy" },
	[LACK_NO_SAVED_MAP] = { "there is no /tmp/perf-PID.map here" },
	[LACK_REPLACED_MEANWHILE] = { "the code was replaced while the jitdump was still in the "
				      "runtime's buffer",
				      "a live pgflt report waits for that" },
	[LACK_KILLED] = { "the JVM ended without writing its perf map, as it does on SIGKILL",
			  "let it exit, or while it runs: " ASK_JVM },
};

uint8_t jit_runtime_of(const char *file_name)
{
	for (unsigned runtime = UNKNOWN_RUNTIME + 1; runtime < JIT_RUNTIMES; runtime++)
		if (text_matches_any(runtimes[runtime].files, file_name))
			return (uint8_t)runtime;
	return UNKNOWN_RUNTIME;
}

static void add_cure(struct buffer *text, enum jit_lack lack, unsigned runtime)
{
	const char *for_names = runtimes[runtime].for_names;

	if (lack == LACK_UNKNOWN)
		lack = LACK_NO_SAVED_MAP;
	if (lack == LACK_NO_TIMES)
		buffer_format(text, "\n%s",
			      runtimes[runtime].for_times
				      ?: "a jitdump has them, if the runtime "
					 "can write one");
	else if (lack == LACK_NO_SAVED_MAP)
		buffer_format(
			text,
			"\nif the process wrote a perf map, copy it to DIR/tmp and give --symfs DIR"
			"\nif not, %s",
			for_names);
	else if (lack == LACK_UNSEEN)
		buffer_format(text, "\n%s\nif it wrote none, %s", lacks[lack].cure, for_names);
	/* A JVM's map has only what was compiled when it was written. */
	else if (!lacks[lack].cure || (lack == LACK_UNLISTED && runtime == JVM_RUNTIME))
		buffer_format(text, "\n%s",
			      lacks[lack].cure ? runtimes[runtime].for_times : for_names);
	else if (*lacks[lack].cure)
		buffer_format(text, "\n%s", lacks[lack].cure);
	if (lack == LACK_UNWRITTEN && runtime == JVM_RUNTIME)
		buffer_text(text, ", or first run: " ASK_JVM);
}

void jit_advise(struct remarks *remarks, const struct jit_shortfalls *shortfalls,
		uint64_t fewest_faults)
{
	for (enum jit_lack lack = 0; lack < LACKS; lack++) {
		for (unsigned runtime = 0; runtime < JIT_RUNTIMES; runtime++) {
			uint64_t faults = shortfalls->faults[lack][runtime];
			uint64_t called = shortfalls->called[lack][runtime];
			bool is_own = faults >= fewest_faults;
			AUTO_BUFFER cure = { 0 };

			if (MAX(faults, called) < fewest_faults || !lacks[lack].why)
				continue;
			add_cure(&cure, lack, runtime);
			remark(remarks, REMARK_NOTE, "%s faults %s: %s%s",
			       show_count(is_own ? faults : called).text,
			       is_own ? "in [jit] have no function name"
				      : "have a caller in [jit] with no name",
			       lacks[lack].why, buffer_string(&cure));
		}
	}
}
