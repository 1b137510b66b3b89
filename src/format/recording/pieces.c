/* Puts the pieces of one run in order, and refuses any that don't make one unbroken stretch. */
#include "base/text.h"
#include "format/recording/part.h"
#include "format/recording/recording.h"

struct piece {
	const char *path;
	struct part part;
};

typedef VECTOR(struct piece) piece_list;

static struct error *refuse(struct error *error)
{
	return error_remedy(error,
			    "several -i are for the pieces of one record --switch-output\n"
			    "read other inputs one at a time, or compare two with pgflt diff");
}

static struct error *identify(const struct input *input, struct part *part)
{
	if (!chunks_recognise(input))
		return refuse(error_new("%s is not a recording of pgflt's", input->path));
	if (!input->is_seekable)
		return error_remedy(error_new("%s is a pipe, so it can't be one of several inputs",
					      input->path),
				    "save it to a file first");
	TRY(part_find(input, part));
	if (part->number)
		return NULL;
	return refuse(error_new("%s is %s", input->path,
				part->series ? "a dump from --keep, which may overlap another"
					     : "not a piece of a recording"));
}

static int compare_pieces(const void *a, const void *b)
{
	return COMPARE(((const struct piece *)a)->part.number,
		       ((const struct piece *)b)->part.number);
}

static struct error *check_follows(const struct piece *before, const struct piece *piece)
{
	uint64_t step = piece->part.number - before->part.number;

	if (!step)
		return error_remedy(text_equal(before->path, piece->path)
					    ? error_new("%s was given twice", piece->path)
					    : error_new("%s and %s are the same piece",
							before->path, piece->path),
				    "give each piece once");
	if (step == 1)
		return NULL;
	return error_remedy(error_new("%s piece%s missing between %s and %s",
				      show_count(step - 1).text, step == 2 ? " is" : "s are",
				      before->path, piece->path),
			    "give every piece between them, or read each side by itself");
}

static struct error *list_pieces(const char *const *paths, size_t count, piece_list *pieces,
				 uint64_t *bytes)
{
	for (size_t i = 0; i < count; i++) {
		struct piece piece = { paths[i] };
		struct input *input;

		TRY(input_open(paths[i], &input));

		struct error *error = identify(input, &piece.part);

		*bytes += input->size;
		input_close(input);
		TRY(error);
		VECTOR_PUSH(pieces, piece);
		if (piece.part.series != pieces->items[0].part.series)
			return refuse(error_new("%s and %s are pieces of different runs", paths[0],
						paths[i]));
	}
	VECTOR_SORT(pieces, compare_pieces);
	for (size_t i = 1; i < count; i++)
		TRY(check_follows(&pieces->items[i - 1], &pieces->items[i]));
	return NULL;
}

struct error *recording_open_pieces(const char *const *paths, size_t count, struct input **input)
{
	piece_list pieces = { 0 };
	uint64_t bytes = 0;
	struct error *error = list_pieces(paths, count, &pieces, &bytes);

	if (!error && pieces.count)
		error = input_open(pieces.items[0].path, input);
	for (size_t i = pieces.count; !error && i > 1; i--) {
		VECTOR_PUSH(&(*input)->later, pieces.items[i - 1].path);
		(*input)->whole_size = bytes;
		(*input)->is_whole_run = pieces.items[0].part.number == 1 &&
					 pieces.items[pieces.count - 1].part.is_last;
	}
	VECTOR_FREE(&pieces);
	return error;
}
