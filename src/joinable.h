/* Threads whose end can be awaited, as it must be before a fork. Python's C API has none. */

#ifndef FASTREG_JOINABLE_H
#define FASTREG_JOINABLE_H

#include <Python.h>

#ifdef _WIN32

/* Windows has no fork, so Python's detached threads will do. */
typedef unsigned long Joinable;

static int start_joinable(Joinable *thread, void (*function)(void *), void *argument) {
    *thread = PyThread_start_new_thread(function, argument);
    return *thread != PYTHREAD_INVALID_THREAD_ID;
}

static void join(Joinable *thread) { (void)thread; }

#else

#include <pthread.h>

/* Linux's usual size, which BLAS may count on. macOS would give 512 kB, and musl 128 kB. */
#define JOINABLE_STACK_BYTES (8 << 20)

typedef struct {
    pthread_t id;
    void (*function)(void *);
    void *argument;
} Joinable;

static void *run_joinable(void *self) {
    Joinable *thread = (Joinable *)self;
    thread->function(thread->argument);
    return NULL;
}

static int start_joinable(Joinable *thread, void (*function)(void *), void *argument) {
    pthread_attr_t attributes;
    int error = pthread_attr_init(&attributes);
    if (error) return 0;
    thread->function = function;
    thread->argument = argument;
    pthread_attr_setstacksize(&attributes, JOINABLE_STACK_BYTES);
    error = pthread_create(&thread->id, &attributes, run_joinable, thread);
    pthread_attr_destroy(&attributes);
    return !error;
}

static void join(Joinable *thread) { pthread_join(thread->id, NULL); }

#endif
#endif
