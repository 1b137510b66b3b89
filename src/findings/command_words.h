/* Takes apart a command line that text_command_line made, in this release or an earlier one. */
#pragma once

#include "base/vector.h"

/* It owns its words. */
typedef VECTOR(char *) command_words;

/* The line may come from a stranger's file. Whatever else a shell would act on is taken as text. */
command_words command_words_of(const char *line);
void command_words_free(command_words *words);
