/* Faults inside the C++ library, on behalf of lines that end with their function's name. */
#include <map>
#include <string>
#include <sys/prctl.h>
#include <vector>

#define KEEP __attribute__((noinline))

constexpr long BYTES = 8 << 20;

KEEP long grows()
{
	std::vector<long> numbers;

	for (long i = 0; i < BYTES / 8; i++)
		numbers.push_back(i); /* grows */
	return numbers.back();
}

KEEP long appends()
{
	static std::string text;

	for (long i = 0; i < BYTES / 8; i++)
		text += "12345678"; /* appends */
	return text.back();
}

KEEP long inserts()
{
	static std::map<long, long> index;

	for (long i = 0; i < BYTES / 48; i++)
		index[i] = i; /* inserts */
	return index[1];
}

int main()
{
	prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);

	/* In this order, none finds memory that another has touched. */
	long sum = inserts();

	sum += appends();
	return sum + grows() == 0;
}
