package io.tiermem.server;

import static org.assertj.core.api.Assertions.assertThat;

import io.tiermem.inference.Request;
import io.tiermem.inference.internal.Job;
import java.io.IOException;
import java.net.http.HttpResponse;
import java.util.List;
import java.util.Map;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

class RequestsTest extends ServerFixture {
    @BeforeEach
    void startOpen() {
        start(Limits.DEFAULT);
    }

    private Request asked(String path, String members) {
        var response = post(path, members, "Content-Type", "application/x-www-form-urlencoded");
        Job job = model.answer("ok");
        assertThat(response.join().statusCode()).isEqualTo(200);
        return job.request();
    }

    @Test
    void everySettingReachesTheModel() {
        Request request = asked(CHAT, """
                'messages':[{'role':'developer','content':'Be brief'},
                            {'role':'user','content':[{'type':'text','text':'a'},{'type':'text','text':'b'}]}],
                'max_tokens':9,'max_completion_tokens':7.0,'stop':['x',''],'temperature':0.5,'top_p':0.9,'top_k':4,
                'min_p':0.1,'frequency_penalty':0.2,'presence_penalty':0.3,'repetition_penalty':1.1,'seed':5""");

        assertThat(request.promptMessages())
                .hasValue(List.of(
                        Map.of("role", "system", "content", "Be brief"), Map.of("role", "user", "content", "a\nb")));
        assertThat(request)
                .extracting(
                        Request::maxTokens,
                        Request::stop,
                        Request::temperature,
                        Request::topP,
                        Request::topK,
                        Request::minP,
                        Request::frequencyPenalty,
                        Request::presencePenalty,
                        Request::repetitionPenalty)
                .containsExactly(7, List.of("x"), 0.5, 0.9, 4, 0.1, 0.2, 0.3, 1.1);
        assertThat(request.seed()).hasValue(5);
    }

    @Test
    void nullAndNeutralValuesAskForNothing() {
        Request request = asked("/v1//chat/completions/?api-version=1", HI + """
                ,'n':1,'tools':[],'tool_choice':'auto','logprobs':false,'top_logprobs':0,'logit_bias':{},'top_k':-1,
                'response_format':{'type':'text'},'modalities':['text'],'audio':null,'stop':null,'temperature':null,
                'max_tokens':null,'seed':null,'stream':null,'stream_options':null,'user':null,'model':null,'new':1""");

        assertThat(request)
                .extracting(Request::maxTokens, Request::temperature, Request::topK, Request::tenant)
                .containsExactly(Integer.MAX_VALUE, 1.0, 0, "");
        assertThat(request.seed()).isEmpty();
    }

    @Test
    void aBatchOfOnePromptIsThatPrompt() {
        assertThat(asked("/v1/completions", "'prompt':['Hi']").promptText()).hasValue("Hi");
        Request request = asked("/v1/completions", "'prompt':[[7,8]]");
        assertThat(request.promptTokens().orElseThrow()).containsExactly(7, 8);
        assertThat(request.maxTokens()).isEqualTo(16);
    }

    @ParameterizedTest
    @CsvSource(delimiter = '|', quoteCharacter = '`', textBlock = """
            'messages':                                                   | not valid JSON
            'messages':[]                                                 | 'messages'
            'messages':[{'role':'tool','content':''}]                     | 'role'
            'messages':[{'role':'user','content':[{'type':'image_url'}]}] | images
            'messages':[{'role':'assistant','tool_calls':[{}]}]           | Tool calls
            HI,'tools':[{}]                                               | 'tools'
            HI,'tool_choice':'required'                                   | 'tool_choice'
            HI,'n':2                                                      | 'n'
            HI,'logprobs':true                                            | 'logprobs'
            HI,'logit_bias':{'1':5}                                       | 'logit_bias'
            HI,'response_format':{'type':'json_object'}                   | 'response_format'
            HI,'chat_template_kwargs':{'enable_thinking':false}           | 'chat_template_kwargs'
            HI,'add_generation_prompt':false                              | 'add_generation_prompt'
            HI,'max_tokens':1.5                                           | 'max_tokens'
            HI,'top_p':2                                                  | from 0 to 1
            HI,'temperature':'hot'                                        | 'temperature'
            HI,'stop':[1]                                                 | 'stop'
            HI,'stream':'yes'                                             | 'stream'
            'prompt':['a','b']                                            | a request for each
            'prompt':[999],'stream':true                                  | outside the vocabulary
            'prompt':''                                                   | empty
            """)
    void aBadRequestIsToldWhy(String members, String message) throws IOException {
        HttpResponse<String> response = post(
                        members.startsWith("'prompt") ? "/v1/completions" : CHAT, members.replace("HI", HI))
                .join();

        assertThat(response.statusCode()).isEqualTo(400);
        assertThat(json(response).at("/error/type").asText()).isEqualTo("invalid_request_error");
        assertThat(json(response).at("/error/message").asText()).contains(message);
    }

    @Test
    void wrongRoutesAndMethodsAreNamed() throws IOException {
        assertThat(get("/v2").statusCode()).isEqualTo(404);
        assertThat(get("/v1/models/other").statusCode()).isEqualTo(404);
        assertThat(get(CHAT).statusCode()).isEqualTo(405);
        assertThat(get(CHAT).headers().firstValue("Allow")).hasValue("POST");
        assertThat(rest(raw("GET /%zz HTTP/1.1\r\n\r\n"))).startsWith("HTTP/1.1 400");
        assertThat(rest(raw("nonsense\r\n\r\n"))).startsWith("HTTP/1.1 400");
        assertThat(rest(raw("HEAD /health HTTP/1.0\r\n\r\n")))
                .startsWith("HTTP/1.1 200")
                .endsWith("\r\n\r\n");
    }

    @Test
    void aStreamToAnOldClientHasNoChunks() throws IOException {
        var socket = raw(request(HI + ",'stream':true").replace("HTTP/1.1", "HTTP/1.0"));
        model.answer("ok");
        assertThat(rest(socket)).doesNotContain("chunked").endsWith("data: [DONE]\n\n");
    }

    @Test
    void aFailureBeforeTheFirstTokenSetsTheStatus() {
        var response = post(CHAT, HI + ",'stream':true");
        model.next().fail(new IllegalStateException("broken"));
        assertThat(response.join().statusCode()).isEqualTo(500);
    }

    @Test
    void metricsCountAnAnswer() throws Exception {
        var response = post(CHAT, HI);
        Job job = model.next();
        job.foundInCache(1);
        model.end(model.say(job, "abc"));
        assertThat(response.join().statusCode()).isEqualTo(200);

        await(() -> get("/metrics").body().contains("tiermem_server_tokens_per_second_count 1"));
        assertThat(get("/metrics").body())
                .contains("tiermem_server_first_token_seconds_bucket{le=\"+Inf\"} 1")
                .contains(
                        "tiermem_inference_prompt_tokens_total 2",
                        "tiermem_inference_cached_tokens_total 1",
                        "tiermem_inference_generated_tokens_total 3",
                        "tiermem_inference_waiting_requests 0")
                .containsPattern("tiermem_tier_budget_bytes.*tier=\"dram\".* 8388608");
    }
}
