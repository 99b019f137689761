package io.tiermem.llama;

import org.junit.jupiter.api.extension.AfterAllCallback;
import org.junit.jupiter.api.extension.BeforeAllCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** llama.cpp's threads spin while they wait for each other, so on a busy machine one is far quicker for tiny models. */
final class OneThread implements BeforeAllCallback, AfterAllCallback {
    @Override
    public void beforeAll(ExtensionContext context) {
        System.setProperty("tiermem.llama.threads", "1");
    }

    @Override
    public void afterAll(ExtensionContext context) {
        System.clearProperty("tiermem.llama.threads");
    }
}
