/** The JSON of OpenAI's API: requests in, answers out. */
package io.tiermem.server.openai;
