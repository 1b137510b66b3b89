#include "linux/cpus.h"

#include "base/file.h"
#include "base/reader.h"

enum { MAX_CPUS = 16384 };

static bool parse_list(const char *list, id_list *cpus)
{
	struct reader reader = reader_over(list, strcspn(list, "\n"));

	do {
		uint64_t first = reader_digits(&reader, 10);
		uint64_t last = reader_accept(&reader, '-') ? reader_digits(&reader, 10) : first;

		if (reader.failed || first > last || last >= MAX_CPUS)
			return false;
		for (int32_t cpu = (int32_t)first; cpu <= (int32_t)last; cpu++)
			if (!id_list_has(cpus, cpu))
				VECTOR_PUSH(cpus, cpu);
	} while (reader_accept(&reader, ','));
	return !reader.left;
}

struct error *cpus_online(id_list *cpus)
{
	static const char path[] = "/sys/devices/system/cpu/online";
	AUTO_BUFFER text = { 0 };
	struct error *error = file_read(path, MAX_CPUS * sizeof("12345,"), &text);

	if (error)
		return error_remedy(
			error, "pgflt needs sysfs to know the CPUs: mount -t sysfs sysfs /sys");
	return parse_list(buffer_string(&text), cpus) ? NULL
						      : error_new("%s is not a list of CPUs", path);
}

struct error *cpus_parse(const char *list, id_list *cpus)
{
	if (parse_list(list, cpus))
		return NULL;
	return error_remedy(error_new("'%s' is not a list of CPUs", list),
			    "write numbers and ranges, such as 0,2-3");
}

struct error *cpus_chosen(const char *list, id_list *cpus)
{
	id_list online = { 0 };

	TRY(cpus_parse(list, cpus));

	struct error *error = cpus_online(&online);

	VECTOR_EACH(cpu, cpus)
		if (!error && !id_list_has(&online, *cpu))
			error = error_remedy(
				error_new("CPU %d is not online", *cpu),
				"list those that are: cat /sys/devices/system/cpu/online");
	VECTOR_FREE(&online);
	return error;
}

void cpus_warn_of_changes(const id_list *traced, bool others_wanted, struct gaps *gaps)
{
	static const char remedy[] = "keep the CPUs online while tracing, or start pgflt again";
	id_list online = { 0 };
	struct error *error = cpus_online(&online);

	VECTOR_EACH(cpu, &online)
		if (!error && others_wanted && !id_list_has(traced, *cpu))
			gaps_warn(
				gaps, GAP_UNOBSERVED,
				"CPU %d came online after the start, so its faults are missing\n%s",
				*cpu, remedy);
	VECTOR_EACH(cpu, traced)
		if (!error && !id_list_has(&online, *cpu))
			gaps_warn(gaps, GAP_UNOBSERVED,
				  "CPU %d went offline, so its faults may be missing if it "
				  "returns\n%s",
				  *cpu, remedy);
	error_free(error);
	VECTOR_FREE(&online);
}
