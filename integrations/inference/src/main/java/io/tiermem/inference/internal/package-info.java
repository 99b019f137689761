/** What the engines share behind the inference API: the queue, each request's state, and the stored conversations. */
package io.tiermem.inference.internal;
