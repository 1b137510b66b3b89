#pragma once

#include <pthread.h>

/* As pthread_create, but the thread takes no signal, so each still interrupts the main one. */
int thread_start(pthread_t *thread, void *(*run)(void *context), void *context);
