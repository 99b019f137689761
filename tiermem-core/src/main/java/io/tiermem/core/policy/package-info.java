/** Pure policies for pages: how hot each is, which goes first, and how a plan lays out its frames. */
package io.tiermem.core.policy;
