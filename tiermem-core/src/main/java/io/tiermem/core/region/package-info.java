/** Makes and closes regions, and keeps them and their tenants within the budgets and quotas. */
package io.tiermem.core.region;
